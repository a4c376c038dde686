{{ include "paddock.identity" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [paddock.dev]
    resources: [compiledpolicies]
    verbs: [list, watch]
  # For each sandbox's own network settings. Only metadata is read.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch]
  # For the creator that an identity token names.
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [get]
---
# The chart binds this nowhere. A namespace binds it to let its sandboxes use secrets, as `paddock secret create` does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock-egress-secrets
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
# The replicas fill this with the keys that sign their certificates and identity tokens.
apiVersion: v1
kind: Secret
metadata:
  name: paddock-egress-authority
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [paddock-egress-authority]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock-egress}
subjects:
  {{- include "paddock.subject" . | nindent 2 }}
