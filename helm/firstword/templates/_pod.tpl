{{/* A Ray pod's template. Takes `root`, `settings`, `name` and `pool`. */}}
{{- define "firstword.pod" -}}
{{- $values := .root.Values -}}
{{- $isRouter := has $values.router.ray_resource (.pool.provides | default list) -}}
{{- $isHead := eq .name "head" -}}
{{- $stopS := add (ceil $values.stream.drain_s) (ceil $values.router.lame_duck_s) 5 -}}
{{- /* Serve stops a replica on a draining node when just its own stopping time is left. The head
is never replaced while it runs, and stays only to see the workers stop. */ -}}
{{- $drainS := add $stopS ($isHead | ternary 5 $values.replacementSeconds) -}}
{{- /* The chart's list, and then the pool's. */ -}}
{{- $more := dict -}}
{{- range $key := list "env" "envFrom" "extraVolumes" "extraVolumeMounts" -}}
  {{- $_ := set $more $key (concat (get $values $key | default list) (get $.pool $key | default list)) -}}
{{- end -}}
{{- $labels := mergeOverwrite (deepCopy ($values.podLabels | default dict)) (.pool.podLabels | default dict) -}}
{{- include "firstword.checkExtras" (dict "name" .name "more" $more "labels" $labels "secrets" ($isRouter | ternary $values.secrets dict)) -}}
metadata:
  labels:
    {{- /* The RayService's head Service selects the operator's own name. */}}
    app.kubernetes.io/name: {{ $isHead | ternary "kuberay" "firstword" }}
    app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
    app.kubernetes.io/component: {{ .name | quote }}
    {{- with $labels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations:
    {{- /* A changed pod makes KubeRay bring up a second cluster, where it would update this one,
    or (for tolerations and the Service's type) do nothing. */}}
    checksum/settings: {{ list .settings $values.pools $values.head $values.service.type | toYaml | sha256sum | quote }}
    {{- with $values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  terminationGracePeriodSeconds: {{ add $drainS 15 }}
  enableServiceLinks: false
  # The head runs Ray's autoscaler, which needs the API.
  automountServiceAccountToken: {{ $isHead }}
  {{- with .pool.serviceAccountName | default (include "firstword.serviceAccount" .root) }}
  serviceAccountName: {{ . | quote }}
  {{- end }}
  {{- with .pool.priorityClassName | default $values.priorityClassName }}
  priorityClassName: {{ . | quote }}
  {{- end }}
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
      labelSelector: {{ include "firstword.podSelector" (dict "root" .root "pool" .name) | nindent 8 }}
  containers:
    - name: ray
      {{- include "firstword.image" (dict "root" .root "image" .pool.image) | nindent 6 }}
      securityContext: {{ toYaml $values.securityContext | nindent 8 }}
      resources: {{ toYaml .pool.resources | nindent 8 }}
      env:
        - {name: HF_HOME, value: /var/lib/firstword/models}
        - {name: HF_HUB_OFFLINE, value: {{ $values.offline | ternary "1" "0" | quote }}}
        - {name: CUDA_CACHE_PATH, value: /home/firstword/.cache/cuda}
        - {name: READINESS_DIR, value: /tmp/firstword-replicas}
        - {name: K8S_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: K8S_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
        - {name: RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS, value: "1"}
        {{- /* Or a pool whose image was built on a later base could not join the head. */}}
        - {name: RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL, value: minor}
        - {name: RAY_worker_niceness, value: "0"}
        - {name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S, value: {{ $drainS | quote }}}
        {{- if $isRouter }}
        - name: CHECKPOINT_SIGNING_SECRET
          valueFrom:
            secretKeyRef: {name: {{ include "firstword.name" .root }}-checkpoints, key: secret}
        {{- end }}
        {{- with $more.env }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $more.envFrom }}
      envFrom: {{ toYaml . | nindent 8 }}
      {{- end }}
      {{- if $isHead }}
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
        {{- else if $isHead }}
        httpGet: {path: /api/healthz, port: 52365}
        periodSeconds: 5
        timeoutSeconds: 5
        {{- else }}
        # Ray places a replica on a pod whether it is ready or not.
        exec: {command: [python, -m, serve_app.deploy.readiness]}
        periodSeconds: 3
        timeoutSeconds: 5
        failureThreshold: 2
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
        {{- $writable := dict "/tmp" "firstword-tmp" "/home/firstword/.cache" "firstword-cache" }}
        {{- range $more.extraVolumeMounts }}{{ $_ := unset $writable .mountPath }}{{ end }}
        {{- range $path, $name := $writable }}
        - {name: {{ $name }}, mountPath: {{ $path }}}
        {{- end }}
        - {name: ray-config, mountPath: /home/firstword/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml}
        {{- range $kind, $secret := $values.secrets }}
        {{- if and $isRouter $secret }}
        - {name: {{ $kind }}, mountPath: /etc/firstword/{{ $kind }}, readOnly: true}
        {{- end }}
        {{- end }}
        {{- with $more.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    {{- with $more.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
    - {name: firstword-tmp, emptyDir: {}}
    - {name: firstword-cache, emptyDir: {}}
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
