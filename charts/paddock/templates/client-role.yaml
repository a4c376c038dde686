# Bind this in a namespace to let a client claim sandboxes there and use them through the router.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: agent-sandbox-router-client
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
rules:
  # The Go SDK renews a claim's lease with a patch.
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch]
  # Why a sandbox was stopped. Releasing it takes more.
  - apiGroups: [paddock.dev]
    resources: [sandboxalerts]
    verbs: [get, list, watch]
  # Suspending and resuming, without the right to edit a Sandbox.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/scale]
    verbs: [get, patch, update]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [create, delete, get, list, watch]
