{{- range $name, $class := .Values.runtimeClasses }}
{{- if $class.create }}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: {{ $name }}
  labels:
    {{- include "paddock.labels" $ | nindent 4 }}
handler: {{ $class.handler }}
{{- end }}
{{- end }}
