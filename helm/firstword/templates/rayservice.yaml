{{- $settings := include "firstword.settings" . | fromYaml }}
{{- $args := include "firstword.args" . | fromYaml }}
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
        import_path: serve_app.deploy.entry:build_for_chart
        route_prefix: null
        args: {{- toYaml $args | nindent 10 }}
        deployments: {{- include "firstword.deployments" . | fromYamlArray | toYaml | nindent 10 }}
  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      securityContext: {{ toYaml .Values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: firstword-tmp, mountPath: /tmp}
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
        {{- include "firstword.pod" (dict "root" . "settings" $args "name" "head" "pool" .Values.head) | nindent 8 }}
    workerGroupSpecs:
      {{- range $name, $pool := include "firstword.pools" . | fromYaml }}
      - groupName: {{ $name | quote }}
        replicas: {{ $pool.min }}
        # The operator never updates these two on a running cluster, so they are wide, and Serve's
        # counts rule: Ray's autoscaler keeps a pod only while a replica needs it.
        minReplicas: 1
        maxReplicas: {{ max 1000 (mul 2 $pool.max) }}
        {{- $places := dict }}
        {{- range $pool.provides }}{{ $_ := set $places . 1 }}{{ end }}
        rayStartParams:
          object-store-memory: "100000000"
          {{- with $pool.numGpus }}
          num-gpus: {{ . | quote }}
          {{- end }}
          resources: {{ toJson $places | quote | quote }}
        template:
          {{- include "firstword.pod" (dict "root" $ "settings" $args "name" $name "pool" $pool) | nindent 10 }}
      {{- end }}
