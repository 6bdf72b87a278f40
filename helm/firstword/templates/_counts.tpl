{{/* The settings without the replica counts. A change of these needs a second cluster. */}}
{{- define "firstword.args" -}}
{{- $args := include "firstword.settings" . | fromYaml -}}
{{- $_ := unset $args.router "replicas" -}}
{{- $models := list -}}
{{- range $args.models -}}
  {{- $models = append $models (kindIs "map" . | ternary . (dict "source" .)) -}}
{{- end -}}
{{- range $owner := append $models $args -}}
  {{- range $name := list "lm" "decoder" -}}
    {{- $_ = set $owner $name (omit (get $owner $name | default dict) "min_replicas" "max_replicas" "initial_replicas") -}}
  {{- end -}}
{{- end -}}
{{- set $args "models" $models | toYaml -}}
{{- end }}

{{/* The counts, as Serve's overrides, which it applies in place. */}}
{{- define "firstword.deployments" -}}
{{- $settings := include "firstword.settings" . | fromYaml -}}
{{- $bounds := list -}}
{{- range $number, $entry := $settings.models }}
  {{- $model := kindIs "map" $entry | ternary $entry dict }}
  {{- $own := dict }}
  {{- range $name := list "lm" "decoder" }}
    {{- $stage := include "firstword.stage" (list (get $settings $name) (get $model $name)) | fromYaml }}
    {{- $least := int $stage.min_replicas }}
    {{- $most := $stage.max_replicas | default $least | int }}
    {{- $_ := set $own $name (list $least $most) }}
    {{- range empty $model.canary | ternary (list "") (list "" "-canary") }}
- name: {{ $name }}-{{ $number }}{{ . }}
  {{- /* Even for a fixed count: Serve builds the application anew when a policy comes or goes.
  An override replaces the whole of app.py's, so this repeats it, and a test compares the two. */}}
  autoscaling_config:
    min_replicas: {{ $least }}
    max_replicas: {{ $most }}
    {{- with $stage.initial_replicas }}
    initial_replicas: {{ min (max . $least) $most }}
    {{- end }}
    metrics_interval_s: 0.5
    look_back_period_s: 3
    upscale_delay_s: {{ dig "autoscaling" "up_delay_s" 1 $settings }}
    downscale_delay_s: {{ dig "autoscaling" "down_delay_s" 30 $settings }}
    policy:
      policy_function: serve_app.deploy.scaling.Policy
      policy_kwargs:
        target_load: {{ dig "autoscaling" "target_load" 0.7 $settings }}
        headroom: {{ dig "admission" "headroom_replicas" 0 $settings }}
    {{- end }}
  {{- end }}
  {{- $bounds = append $bounds $own }}
{{- end }}
{{- $routers := $settings.router.replicas | default 1 | int }}
- name: router
  num_replicas: {{ $routers }}
  user_config: {{ dict "routers" $routers "models" $bounds | toJson }}
{{- end }}
