{{ include "paddock.identity" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates]
    verbs: [get, list, watch, patch]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxwarmpools]
    verbs: [get, list, watch]
  - apiGroups: [paddock.dev]
    resources: [sandboxpolicies]
    verbs: [get, list, watch]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots, compiledpolicies]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [paddock.dev]
    resources: [sandboxalerts]
    verbs: [list, watch, delete]
  - apiGroups: [paddock.dev]
    resources: [sandboxpolicies/status, sandboxpolicies/finalizers, sandboxsnapshots/status, sandboxalerts/status]
    verbs: [update]
  # Some clusters ask for finalizers before they let an owner reference block deletion.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/status, sandboxes/finalizers]
    verbs: [update]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims/status, sandboxclaims/finalizers, sandboxwarmpools/status, sandboxwarmpools/finalizers, sandboxtemplates/finalizers]
    verbs: [update]
  # The controller deletes no volume. But such clusters let only those who may delete an object give it an owner.
  - apiGroups: [""]
    resources: [pods, services, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, update, delete]
  {{- if eq .Values.global.network.mode "cilium" }}
  - apiGroups: [cilium.io]
    resources: [ciliumnetworkpolicies]
    verbs: [get, list, watch, create, update, delete]
  {{- end }}
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [list, watch]
  # To ask autoscalers to spare a node. The admission policy paddock-controller allows nothing else.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # The kubelet says only in Events why some pods cannot start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
rules:
  # Beside its own Lease, the controller reads the node agents' and puts their certificates on them.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [paddock-controller]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [paddock-node-authority]
    verbs: [get, update]
  # Its own account owns the pods that hold drains, so that they go with the release.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [paddock-controller]
    verbs: [get]
  # Leader election announces itself in an Event.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock-controller}
subjects:
  {{- include "paddock.subject" . | nindent 2 }}
