{{- range $name, $settings := .Values.runtimeClasses }}
{{- if $settings.create }}
{{- $class := $.Files.Get (printf "files/runtimeclasses/%s.yaml" $name) | fromYaml }}
{{- $_ := set $class.metadata "labels" (include "paddock.labels" $ | fromYaml) }}
{{- with $settings.handler }}{{ $_ = set $class "handler" . }}{{ end }}
{{- with $settings.overhead }}{{ $_ = set $class "overhead" (dict "podFixed" .) }}{{ end }}
{{- with $settings.nodeSelector }}{{ $_ = set $class.scheduling "nodeSelector" . }}{{ end }}
{{- if and (eq $name "gvisor") $.Values.global.installer.nodeSelector }}
{{- $_ = set $class.scheduling "nodeSelector" (merge (dict "paddock.dev/gvisor" "true") ($settings.nodeSelector | default dict)) }}
{{- end }}
{{- with $settings.tolerations }}{{ $_ = set $class.scheduling "tolerations" . }}{{ end }}
---
{{ toYaml $class }}
{{- end }}
{{- end }}
