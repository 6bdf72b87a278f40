{{/* KubeRay limits a RayService's name to 47 characters. */}}
{{- define "firstword.name" -}}
{{- $name := contains "firstword" .Release.Name | ternary .Release.Name (printf "%s-firstword" .Release.Name) -}}
{{- $name | trunc 47 | trimSuffix "-" -}}
{{- end }}

{{/* On every Ray pod, and on no other. */}}
{{- define "firstword.selector" -}}
app.kubernetes.io/name: firstword
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "firstword.labels" -}}
{{ include "firstword.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "firstword.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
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
{{- $own := omit .Values "image" "head" "pools" "replacementSeconds" "publicPaths" "env" "podAnnotations" "podSecurityContext" "securityContext" "secrets" "storage" "offline" "ray" "service" "ingress" "gateway" "podDisruptionBudget" "networkPolicy" "monitoring" "test" "global" -}}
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

{{/* For each Ray resource: the fewest and the most replicas that ask for it, and the largest. */}}
{{- define "firstword.demand" -}}
{{- $router := .Values.router -}}
{{- $demand := dict $router.ray_resource (dict "min" $router.replicas "max" $router.replicas) -}}
{{- range $entry := .Values.models -}}
  {{- $model := kindIs "map" $entry | ternary $entry dict -}}
  {{- $versions := empty $model.canary | ternary 1 2 -}}
  {{- if and $model.canary (not $.Values.storage.enabled) -}}
    {{- fail "a canary needs storage.enabled, where its rollout's decision is kept" -}}
  {{- end -}}
  {{- range $name := list "lm" "decoder" -}}
    {{- $stage := mergeOverwrite (deepCopy (get $.Values $name)) (get $model $name | default dict) -}}
    {{- $most := $stage.max_replicas | default $stage.min_replicas -}}
    {{- if lt (int $most) (int $stage.min_replicas) -}}
      {{- fail (printf "%s.max_replicas is below min_replicas" $name) -}}
    {{- end -}}
    {{- $sum := get $demand $stage.ray_resource | default (dict "min" 0 "max" 0) -}}
    {{- $_ := set $demand $stage.ray_resource (dict "min" (add $sum.min (mul $versions $stage.min_replicas)) "max" (add $sum.max (mul $versions $most)) "cpus" (maxf ($sum.cpus | default 0) ($stage.cpus | default 1)) "gpus" (maxf ($sum.gpus | default 0) ($stage.gpu_share | default 0))) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $demand -}}
{{- end }}

{{/* The pools that some replica needs, each with its `provides`, `min` and `max`. */}}
{{- define "firstword.pools" -}}
{{- $demand := include "firstword.demand" . | fromYaml -}}
{{- $pools := dict -}}
{{- $provided := list -}}
{{- range $name, $pool := .Values.pools -}}
  {{- if $pool -}}
    {{- $sized := merge (dict "min" 0 "max" 0) (deepCopy $pool) (dict "provides" (list $name)) -}}
    {{- $cpus := 0.0 -}}
    {{- $gpus := 0.0 -}}
    {{- range $resource := $sized.provides -}}
      {{- $provided = append $provided $resource -}}
      {{- with get $demand $resource -}}
        {{- $_ := set $sized "min" (max $sized.min .min) -}}
        {{- $_ = set $sized "max" (max $sized.max .max) -}}
        {{- $cpus = addf $cpus (.cpus | default 0) -}}
        {{- $gpus = addf $gpus (.gpus | default 0) -}}
      {{- end -}}
    {{- end -}}
    {{- /* As KubeRay counts them. Ray would wait for ever for a pod that is large enough. */ -}}
    {{- $has := merge (deepCopy ($pool.resources.limits | default dict)) ($pool.resources.requests | default dict) -}}
    {{- $cores := $has.cpu | default 0 | toString -}}
    {{- $cores = divf (trimSuffix "m" $cores) (hasSuffix "m" $cores | ternary 1000 1) | ceil -}}
    {{- if gt $cpus $cores -}}
      {{- fail (printf "pools.%s has %v CPUs, but its replicas' `cpus` come to %v" $name $cores $cpus) -}}
    {{- end -}}
    {{- if and $gpus (not (regexMatch "gpu|mig-" (keys $has | join " "))) -}}
      {{- fail (printf "pools.%s has no GPU limit, but its replicas have a gpu_share" $name) -}}
    {{- end -}}
    {{- if $sized.max -}}{{- $_ := set $pools $name $sized -}}{{- end -}}
  {{- end -}}
{{- end -}}
{{- range $resource, $_ := $demand -}}
  {{- if not (has $resource $provided) -}}
    {{- fail (printf "no pool provides the Ray resource %q, so its replicas could never start" $resource) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $pools -}}
{{- end }}
