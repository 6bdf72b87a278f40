{{/* A Ray pod's template. Takes `root`, `settings`, `name` and `pool`. */}}
{{- define "firstword.pod" -}}
{{- $values := .root.Values -}}
{{- $isRouter := has $values.router.ray_resource (.pool.provides | default list) -}}
{{- /* Serve stops a replica on a draining node when just its own stopping time is left. */ -}}
{{- $drainS := add (ceil $values.stream.drain_s) (ceil $values.router.lame_duck_s) 5 $values.replacementSeconds -}}
metadata:
  labels:
    {{- include "firstword.selector" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .name | quote }}
  annotations:
    {{- /* A changed pod makes KubeRay bring up a second cluster, where it would update this one,
    or (for tolerations and the Service's type) do nothing. */}}
    checksum/settings: {{ list .settings $values.pools $values.head $values.service.type | toYaml | sha256sum | quote }}
    {{- with $values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  terminationGracePeriodSeconds: {{ add $drainS 15 }}
  enableServiceLinks: false
  # The head runs Ray's autoscaler, which needs the API.
  automountServiceAccountToken: {{ eq .name "head" }}
  securityContext: {{ toYaml $values.podSecurityContext | nindent 4 }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets: {{ toYaml . | nindent 4 }}
  {{- end }}
  {{- with pick .pool "nodeSelector" "tolerations" "affinity" "runtimeClassName" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "firstword.selector" .root | nindent 10 }}
          app.kubernetes.io/component: {{ .name | quote }}
  containers:
    - name: ray
      image: {{ include "firstword.image" .root | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      securityContext: {{ toYaml $values.securityContext | nindent 8 }}
      resources: {{ toYaml .pool.resources | nindent 8 }}
      env:
        - {name: HF_HOME, value: /var/lib/firstword/models}
        - {name: HF_HUB_OFFLINE, value: {{ $values.offline | ternary "1" "0" | quote }}}
        - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
        - {name: RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS, value: "1"}
        - {name: RAY_worker_niceness, value: "0"}
        - {name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S, value: {{ $drainS | quote }}}
        {{- if $isRouter }}
        - name: CHECKPOINT_SIGNING_SECRET
          valueFrom:
            secretKeyRef: {name: {{ include "firstword.name" .root }}-checkpoints, key: secret}
        {{- end }}
        {{- with $values.env }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- if eq .name "head" }}
      ports:
        - {name: gcs-server, containerPort: 6379}
        - {name: dashboard, containerPort: 8265}
      {{- else if $isRouter }}
      # The Service selects every worker, but only these pods have its ports' names.
      ports:
        - {name: grpc, containerPort: {{ .settings.grpc_port }}}
        - {name: http, containerPort: {{ .settings.http_port }}}
      {{- end }}
      # KubeRay's own readiness probe calls Serve's proxy, which is off.
      readinessProbe:
        {{- if $isRouter }}
        httpGet: {path: /readyz, port: http, scheme: {{ empty .settings.tls | ternary "HTTP" "HTTPS" }}}
        periodSeconds: 1
        timeoutSeconds: 2
        failureThreshold: 3
        {{- else }}
        httpGet: {path: /api/healthz, port: 52365}
        periodSeconds: 5
        timeoutSeconds: 5
        {{- end }}
      # Ray's node, and not the replica on it, which Serve restarts by itself.
      livenessProbe:
        httpGet: {path: /api/healthz, port: 52365}
        initialDelaySeconds: 30
        periodSeconds: 5
        timeoutSeconds: 5
        # As long as workers wait for a lost head.
        failureThreshold: 120
      volumeMounts:
        - {name: storage, mountPath: /var/lib/firstword}
        - {name: ray-config, mountPath: /home/firstword/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml}
        {{- range $kind, $secret := $values.secrets }}
        {{- if and $isRouter $secret }}
        - {name: {{ $kind }}, mountPath: /etc/firstword/{{ $kind }}, readOnly: true}
        {{- end }}
        {{- end }}
  volumes:
    - name: storage
      {{- if $values.storage.enabled }}
      persistentVolumeClaim:
        claimName: {{ $values.storage.existingClaim | default (include "firstword.name" .root) | quote }}
      {{- else }}
      emptyDir: {}
      {{- end }}
    - name: ray-config
      configMap: {name: {{ include "firstword.name" .root }}-ray}
    {{- range $kind, $secret := $values.secrets }}
    {{- if and $isRouter $secret }}
    - name: {{ $kind }}
      secret: {secretName: {{ $secret | quote }}}
    {{- end }}
    {{- end }}
{{- end }}
