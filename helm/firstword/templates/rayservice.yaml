{{- $settings := include "firstword.settings" . | fromYaml }}
{{- if and .Values.offline (not .Values.storage.enabled) }}
{{- fail "offline needs storage.enabled, with the models on the volume" }}
{{- end }}
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: {{ include "firstword.name" . }}
  labels: {{ include "firstword.labels" . | nindent 4 }}
spec:
  upgradeStrategy: {type: NewCluster}
  # The old cluster's last connection ages out, give or take a tenth, and its last call ends.
  rayClusterDeletionDelaySeconds: {{ add (ceil (mulf 1.1 $settings.limits.connection_age_s)) (ceil .Values.stream.drain_s) 15 }}
  excludeHeadPodFromServeSvc: true
  # The operator owns this Service, and points it at the active cluster alone.
  serveService:
    metadata:
      name: {{ include "firstword.name" . }}
      labels:
        {{- include "firstword.selector" . | nindent 8 }}
        app.kubernetes.io/component: public
      annotations: {{ toYaml .Values.service.annotations | nindent 8 }}
    spec:
      type: {{ .Values.service.type }}
      ports:
        - name: grpc
          port: {{ $settings.grpc_port }}
          targetPort: grpc
          appProtocol: {{ empty $settings.tls | ternary "kubernetes.io/h2c" "https" }}
        - name: http
          port: {{ $settings.http_port }}
          targetPort: http
          appProtocol: {{ empty $settings.tls | ternary "http" "https" }}
  serveConfigV2: |
    proxy_location: Disabled
    logging_config: {encoding: JSON, log_level: WARNING}
    applications:
      - name: firstword
        import_path: serve_app.deploy.entry:build
        route_prefix: null
        args: {{- toYaml $settings | nindent 10 }}
  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      securityContext: {{ toYaml .Values.securityContext | nindent 8 }}
    {{- if .Values.ray.tokenAuth }}
    authOptions: {mode: token}
    {{- end }}
    {{- with .Values.ray.faultTolerance }}
    {{- if .redisAddress }}
    gcsFaultToleranceOptions:
      redisAddress: {{ .redisAddress | quote }}
      {{- with .passwordSecret }}
      redisPassword:
        valueFrom:
          secretKeyRef: {name: {{ . | quote }}, key: password}
      {{- end }}
    {{- end }}
    {{- end }}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0", object-store-memory: "100000000"}
      template:
        {{- include "firstword.pod" (dict "root" . "settings" $settings "name" "head" "pool" .Values.head) | nindent 8 }}
    workerGroupSpecs:
      {{- range $name, $pool := include "firstword.pools" . | fromYaml }}
      - groupName: {{ $name | quote }}
        replicas: {{ $pool.min }}
        minReplicas: {{ $pool.min }}
        # One more, so that a replica on a draining node can be replaced before it stops.
        maxReplicas: {{ add1 $pool.max }}
        {{- $places := dict }}
        {{- range $pool.provides }}{{ $_ := set $places . 1 }}{{ end }}
        rayStartParams:
          object-store-memory: "100000000"
          resources: {{ toJson $places | quote | quote }}
        template:
          {{- include "firstword.pod" (dict "root" $ "settings" $settings "name" $name "pool" $pool) | nindent 10 }}
      {{- end }}
