{{- if include "paddock.node.watchesCluster" . }}
{{ include "paddock.identity" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  {{- if include "paddock.node.detects" . }}
  # The admission policy paddock-node makes each agent sign with its own node's name.
  - apiGroups: [paddock.dev]
    resources: [sandboxalerts]
    verbs: [create]
  {{- end }}
  {{- if .Values.global.sleep.memory }}
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [get, list, watch]
  # The admission policy paddock-node limits these two to the agent's own node.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots/status]
    verbs: [update]
  # Its UID tells this cluster's snapshots from another's in the store.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}
      - {apiGroups: [paddock.dev], apiVersions: ["*"], operations: [UPDATE], resources: [sandboxsnapshots/status]}
      - {apiGroups: [paddock.dev], apiVersions: ["*"], operations: [CREATE], resources: [sandboxalerts]}
  matchConditions:
    - name: by-the-node-agent
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:paddock-node" .Release.Namespace | toJson }}
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
  validations:
    - expression: >-
        request.kind.kind != "Pod" || (variables.node != "" && variables.node == oldObject.spec.?nodeName.orValue("") &&
        oldObject.metadata.?labels[?"paddock.dev/sandbox"].orValue("") == "true" &&
        object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.status.?podIPs == oldObject.status.?podIPs)
      message: A node's agent may only report on the sandbox pods of that node.
    # Any node may be the one on which a sandbox wakes.
    - expression: >-
        request.kind.kind != "SandboxSnapshot" || (object.status.origin == oldObject.status.origin &&
        (!has(oldObject.status.usedBy) || object.status.?usedBy == oldObject.status.?usedBy) &&
        (variables.node == oldObject.status.origin.nodeName ||
        (object.status.conditions == oldObject.status.conditions && object.status.?digest == oldObject.status.?digest && object.status.?sizeBytes == oldObject.status.?sizeBytes)))
      message: A node's agent may only report on the snapshots of that node.
    # The controller then checks that the sandbox is on that node.
    - expression: request.kind.kind != "SandboxAlert" || (variables.node != "" && variables.node == object.spec.nodeName)
      message: A node's agent may only raise alerts in that node's name.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-node") }}
{{- end }}
