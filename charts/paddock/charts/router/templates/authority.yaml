{{- define "paddock.router.authorityMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "paddock.labels" . | nindent 2 }}
  {{- include "paddock.selector" . | nindent 2 }}
{{- end -}}

# The routers fill this with the authority that signs their certificates.
apiVersion: v1
kind: Secret
metadata:
  name: paddock-router-authority
  {{- include "paddock.router.authorityMetadata" . | nindent 2 }}
type: Opaque
---
# They publish its certificate here, where clients find it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: paddock-router-ca
  {{- include "paddock.router.authorityMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock-router-ca
  {{- include "paddock.router.authorityMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [paddock-router-ca]
    verbs: [get]
---
# The certificate is public, and a client's own role is bound only in its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock-router-ca
  {{- include "paddock.router.authorityMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock-router-ca}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
