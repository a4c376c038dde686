{{- define "tenant.labels" -}}
app.kubernetes.io/part-of: paddock
app.kubernetes.io/managed-by: {{ .Release.Service }}
paddock.dev/tenant: {{ .Values.name | quote }}
{{- end }}

{{- define "tenant.metadata" -}}
namespace: agent-{{ .Values.name }}
labels:
  {{- include "tenant.labels" . | nindent 2 }}
{{- end }}

{{/* The services with their presets filled in, as a JSON array. */}}
{{- define "tenant.services" -}}
{{- $presets := .Files.Get "files/presets.yaml" | fromYaml }}
{{- $services := list }}
{{- range .Values.services }}
{{- $preset := get $presets (.preset | default .name) | default dict }}
{{- $service := dict "name" .name "namespace" .namespace "podLabels" (.podLabels | default $preset.podLabels) "ports" (.ports | default $preset.ports) }}
{{- if not (and $service.podLabels $service.ports) }}
{{- fail (printf "services: %s is not a preset (%s): give it podLabels and ports, or a preset, in a values file" .name (keys $presets | sortAlpha | join ", ")) }}
{{- end }}
{{- $services = append $services $service }}
{{- end }}
{{- toJson $services }}
{{- end }}

{{/* An amount of memory, such as 1.5Gi, as a number of MiB. */}}
{{- define "tenant.mebibytes" -}}
{{- mulf (regexFind "^[0-9.]+" .) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (regexFind "[MGT]i$" .)) }}
{{- end }}
