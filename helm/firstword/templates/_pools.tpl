{{/* Takes the cluster's settings for a stage, and a model's own. A null or a 0 overrides too. */}}
{{- define "firstword.stage" -}}
{{- $stage := dict "min_replicas" 1 -}}
{{- range . -}}
  {{- range $key, $value := . | default dict }}{{ $_ := set $stage $key $value }}{{ end -}}
{{- end -}}
{{- toYaml $stage -}}
{{- end }}

{{/* For each Ray resource: the fewest and the most replicas that ask for it, and the largest. */}}
{{- define "firstword.demand" -}}
{{- $router := .Values.router -}}
{{- $routers := $router.replicas | default 1 -}}
{{- $demand := dict $router.ray_resource (dict "min" $routers "max" $routers) -}}
{{- range $entry := .Values.models -}}
  {{- $model := kindIs "map" $entry | ternary $entry dict -}}
  {{- $versions := empty $model.canary | ternary 1 2 -}}
  {{- if and $model.canary (not $.Values.storage.enabled) -}}
    {{- fail "a canary needs storage.enabled, where its rollout's decision is kept" -}}
  {{- end -}}
  {{- range $name := list "lm" "decoder" -}}
    {{- $stage := include "firstword.stage" (list (get $.Values $name) (get $model $name)) | fromYaml -}}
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
    {{- $hasGpu := false -}}
    {{- range $key, $count := $pool.resources.limits -}}
      {{- if eq (toString $count) "0" -}}
      {{- else if hasSuffix "gpu" $key -}}
        {{- $hasGpu = true -}}
      {{- else if regexMatch `^nvidia\.com/(gpu\.|mig-)` $key -}}
        {{- /* KubeRay and Ray's autoscaler miss these. Several shares are still one device. */ -}}
        {{- $hasGpu = true -}}
        {{- $_ := set $sized "numGpus" (hasSuffix ".shared" $key | ternary 1 $count) -}}
      {{- end -}}
    {{- end -}}
    {{- if and $gpus (not $hasGpu) -}}
      {{- fail (printf "pools.%s has no GPU limit that Ray can use, such as nvidia.com/gpu, but its replicas have a gpu_share" $name) -}}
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

{{/* The name of a pool whose pods hold routers. */}}
{{- define "firstword.routerPool" -}}
{{- $names := list -}}
{{- range $name, $pool := include "firstword.pools" . | fromYaml -}}
  {{- if has $.Values.router.ray_resource $pool.provides }}{{ $names = append $names $name }}{{ end -}}
{{- end -}}
{{- first $names -}}
{{- end }}
