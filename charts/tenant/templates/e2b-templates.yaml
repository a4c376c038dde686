{{- /* `helm upgrade --reuse-values` from a release that had no such values leaves them out. */}}
{{- if .Values.templates }}
{{- tpl (.Files.Get "files/paddock/e2b-templates.yaml") (dict "Values" .Values "Template" .Template "metadata" (include "tenant.metadata" .)) }}
{{- end }}
