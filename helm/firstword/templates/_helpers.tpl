{{/* KubeRay limits a RayService's name to 47 characters. */}}
{{- define "firstword.name" -}}
{{- $name := contains "firstword" .Release.Name | ternary .Release.Name (printf "%s-firstword" .Release.Name) -}}
{{- $name | trunc 47 | trimSuffix "-" -}}
{{- end }}

{{- define "firstword.selector" -}}
app.kubernetes.io/name: firstword
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Selects every Ray pod, or those of one `pool`. The head has KubeRay's name: see _pod.tpl. */}}
{{- define "firstword.podSelector" -}}
matchLabels:
  app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
  {{- with .pool }}
  app.kubernetes.io/component: {{ . | quote }}
  {{- end }}
matchExpressions:
  - {key: app.kubernetes.io/name, operator: In, values: [firstword, kuberay]}
{{- end }}

{{- define "firstword.labels" -}}
{{ include "firstword.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes `root`, and an `image` whose keys go over the chart's. */}}
{{- define "firstword.image" -}}
{{- $image := merge (deepCopy (.image | default dict)) .root.Values.image -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{- define "firstword.serviceAccount" -}}
{{- $account := .Values.serviceAccount | default dict -}}
{{- $account.name | default (empty $account.create | ternary "" (include "firstword.name" .)) -}}
{{- end }}

{{/* Firstword's own settings: the values that are not about Kubernetes, over what a pod needs. */}}
{{- define "firstword.settings" -}}
{{- $base := dict "host" "0.0.0.0" "grpc_port" 50051 "http_port" 8000 -}}
{{- /* Ray keeps a replica's output in files. Process 1's is the pod's log. */ -}}
{{- $_ := set $base "telemetry" (dict "log_file" "/proc/1/fd/1") -}}
{{- $_ = set $base "rollout" (dict "state_dir" "/var/lib/firstword/state") -}}
{{- $_ = set $base "voices" (dict "dir" "/var/lib/firstword/voices") -}}
{{- if not .Values.storage.enabled -}}
{{- /* A voice would reach only the pod that took it. */ -}}
{{- $_ = set $base.voices "max_per_key" 0 -}}
{{- end -}}
{{- /* Or open connections would stay on the old cluster after an upgrade. */ -}}
{{- $_ = set $base "limits" (dict "connection_age_s" (max 1 (ceil .Values.stream.drain_s))) -}}
{{- if .Values.secrets.keys -}}
{{- $_ = set $base "auth" (dict "keys_file" "/etc/firstword/keys/keys.yaml") -}}
{{- end -}}
{{- if .Values.secrets.tls -}}
{{- $_ = set $base "tls" (dict "cert_file" "/etc/firstword/tls/tls.crt" "key_file" "/etc/firstword/tls/tls.key") -}}
{{- end -}}
{{- $own := omit .Values "image" "head" "pools" "replacementSeconds" "publicPaths" "env" "envFrom" "extraVolumes" "extraVolumeMounts" "podLabels" "serviceAccount" "priorityClassName" "podAnnotations" "podSecurityContext" "securityContext" "secrets" "storage" "offline" "ray" "service" "ingress" "gateway" "podDisruptionBudget" "networkPolicy" "monitoring" "test" "global" -}}
{{- $own = deepCopy $own -}}
{{- /* An empty value must not undo what `secrets` turns on. */ -}}
{{- range $section, $files := pick $base "auth" "tls" -}}
  {{- $given := get $own $section | default dict -}}
  {{- range $key, $_ := $files -}}
    {{- if not (get $given $key) -}}{{- $_ = unset $given $key -}}{{- end -}}
  {{- end -}}
{{- end -}}
{{- mergeOverwrite $base $own | toYaml -}}
{{- end }}
