{{/* Not empty if the agent reports alerts. */}}
{{- define "paddock.node.detects" -}}
{{ if or .Values.detection.gvisor .Values.detection.falcoHTTP .Values.detection.falcoSocket }}true{{ end }}
{{- end }}

{{/* Not empty if the agent needs credentials. */}}
{{- define "paddock.node.watchesCluster" -}}
{{ if or .Values.global.sleep.memory (include "paddock.node.detects" .) }}true{{ end }}
{{- end }}
