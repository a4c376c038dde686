{{ include "paddock.identity" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    # The admission policy paddock-router limits the patch to one annotation.
    verbs: [get, list, watch, patch]
  # The sandbox API does for a key what a client would. The admission policy paddock-router-keys limits
  # its writes to keys' own objects. Admission sees no labels on a scale, so it can suspend any Sandbox.
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates]
    verbs: [list, watch, delete]
  - apiGroups: [paddock.dev]
    resources: [sandboxbuilds]
    verbs: [create, get, list, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete, get, list]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/scale]
    verbs: [patch]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [create, delete, get, list]
  - apiGroups: [paddock.dev]
    resources: [sandboxkeys]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# The cluster's client CA, to recognise callers whose kubeconfig holds a certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: kube-system
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  {{- include "paddock.subject" . | nindent 2 }}
