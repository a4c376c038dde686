# The routers fill this with the keys of scoped tokens, and rotate them. It is made
# here because the right to create Secrets yields any service account's token.
apiVersion: v1
kind: Secret
metadata:
  name: paddock-router-keys
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
    {{- include "paddock.selector" . | nindent 4 }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [paddock-router-keys, paddock-router-authority]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [paddock-router-ca]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock-router-keys
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
    {{- include "paddock.selector" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock-router}
subjects:
  {{- include "paddock.subject" . | nindent 2 }}
