{{- if .Values.starter.enabled }}
{{- tpl (.Files.Get "files/e2b-templates.yaml") (dict "Values" .Values "Template" .Template "metadata" (include "paddock.starterMetadata" .)) }}
{{- end }}
