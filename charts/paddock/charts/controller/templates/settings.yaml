# The settings that clients need. `paddock allow` reads them, and so does the console's Policy tab.
apiVersion: v1
kind: ConfigMap
metadata:
  name: paddock-settings
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
data:
  clusterDomain: {{ .Values.global.clusterDomain | quote }}
  defaultPolicy: {{ toJson .Values.defaultPolicy | quote }}
