{{/* Refuses a pod's extra volumes and labels that clash with the chart's. Kubernetes would do so only
later, when the operator makes the pod, or not at all. */}}
{{- define "firstword.checkExtras" -}}
{{- $taken := list "storage" "ray-config" "firstword-tmp" "firstword-cache" -}}
{{- range $kind, $secret := .secrets -}}
  {{- if $secret }}{{ $taken = append $taken $kind }}{{ end -}}
{{- end -}}
{{- range .more.extraVolumes -}}
  {{- if has .name $taken -}}
    {{- fail (printf "extraVolumes: the %s pods already have a volume named %s" $.name .name) -}}
  {{- end -}}
  {{- $taken = append $taken .name -}}
{{- end -}}
{{- range .more.extraVolumeMounts -}}
  {{- if eq (clean .mountPath) "/var/lib/firstword" -}}
    {{- fail "extraVolumeMounts: for your own /var/lib/firstword, set storage.existingClaim" -}}
  {{- end -}}
{{- end -}}
{{- range $key, $_ := .labels -}}
  {{- if regexMatch `^app\.kubernetes\.io/(name|instance|component|created-by)$` $key -}}
    {{- fail (printf "podLabels cannot set %s, which pods are selected by" $key) -}}
  {{- end -}}
{{- end -}}
{{- end }}
