{{/* Not empty if the agent reports alerts. */}}
{{- define "paddock.node.detects" -}}
{{ if or .Values.detection.gvisor (include "paddock.installerDetects" .) .Values.detection.falcoHTTP .Values.detection.falcoSocket }}true{{ end }}
{{- end }}

{{/* Not empty if the agent saves sandboxes. */}}
{{- define "paddock.node.saves" -}}
{{ if or .Values.global.sleep.files .Values.global.sleep.memory }}true{{ end }}
{{- end }}

{{/* Not empty if the agent needs credentials. */}}
{{- define "paddock.node.watchesCluster" -}}
{{ if or (include "paddock.node.saves" .) (include "paddock.node.detects" .) }}true{{ end }}
{{- end }}
