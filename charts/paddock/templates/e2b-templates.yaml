{{- /* `helm upgrade --reuse-values` from a release that had no such values leaves them out. */}}
{{- if and .Values.starter.enabled .Values.templates }}
{{- tpl (.Files.Get "files/e2b-templates.yaml") (dict "Values" .Values "Template" .Template "metadata" (include "paddock.starterMetadata" .)) }}
{{- end }}
