{{- if .Values.falco.rules }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: paddock-falco-rules
  namespace: {{ .Values.falco.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
data:
  {{- (.Files.Glob "files/falco/*.yaml").AsConfig | nindent 2 }}
{{- end }}
{{- if .Values.node.detection.falcoHTTP }}
---
apiVersion: v1
kind: Service
metadata:
  name: paddock-node-falco
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  # Each Falco reaches its own node's agent, which alone shares its credential.
  internalTrafficPolicy: Local
  selector: {paddock.dev/component: node}
  ports:
    - {name: falco, port: 8443}
---
# The credential keeps strangers from posting. This keeps them from using up the connections.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: paddock-node-falco
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {paddock.dev/component: node}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8443}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ .Values.falco.namespace | default .Release.Namespace | quote }}}
{{- end }}
