{{- if .Values.global.builds.registry }}
{{ include "paddock.identity" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [paddock.dev]
    resources: [sandboxbuilds]
    verbs: [get, list, watch, delete]
  - apiGroups: [paddock.dev]
    resources: [sandboxbuilds/status]
    verbs: [update, patch]
  # The admission policy paddock-builder limits these writes to namespaces that allow builds.
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates, sandboxwarmpools]
    verbs: [get, create, update]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, create]
  # It can reach and delete no sandbox but a build's.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    resourceNames: [paddock-build-0, paddock-build-1, paddock-trial-0, paddock-trial-1]
    verbs: [delete, watch]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/proxy]
    resourceNames: [paddock-build-0, paddock-build-1]
    verbs: [create]
  - apiGroups: [paddock.dev]
    resources: [sandboxpolicies]
    resourceNames: [build]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
{{- end }}
