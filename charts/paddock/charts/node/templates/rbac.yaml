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
  # An agent that has stopped a sandbox ahead of an alert reads the answer to it.
  - apiGroups: [paddock.dev]
    resources: [sandboxalerts]
    verbs: [create, get]
  {{- end }}
  {{- if include "paddock.node.saves" . }}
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
  # A pod whose namespace is being deleted is not saved, and an advert is owned by its Node.
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
rules:
  # The admission policy paddock-node limits the writes to the agent's own advert and the turn to sweep the store.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock-node}
subjects:
  {{- include "paddock.subject" . | nindent 2 }}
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
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [leases]}
  matchConditions:
    - name: by-the-node-agent
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:paddock-node" .Release.Namespace | toJson }}
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
    # This is sleepwire.AdvertName. A name has at most 253 characters.
    - name: advert
      expression: 'size(variables.node) <= 240 ? "paddock-node-" + variables.node : variables.node'
    - name: snapshot
      expression: request.kind.kind == "SandboxSnapshot"
    - name: before
      expression: oldObject.status
    - name: after
      expression: object.status
  validations:
    - expression: >-
        request.kind.kind != "Pod" || (variables.node != "" && variables.node == oldObject.spec.?nodeName.orValue("") &&
        oldObject.metadata.?labels[?"paddock.dev/sandbox"].orValue("") == "true" &&
        object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.status.?podIPs == oldObject.status.?podIPs)
      message: A node's agent may only report on the sandbox pods of that node.
    - expression: >-
        !variables.snapshot || (variables.node != "" && variables.after.origin == variables.before.origin &&
        (variables.node == variables.before.?nodeName.orValue(variables.before.origin.nodeName) ||
        (variables.after.?conditions == variables.before.?conditions && variables.after.?digest == variables.before.?digest &&
        variables.after.?sizeBytes == variables.before.?sizeBytes && variables.after.?image == variables.before.?image &&
        variables.after.?runtime == variables.before.?runtime && variables.after.?missing == variables.before.?missing)))
      message: A node's agent may only report on the snapshots of that node.
    # Any node may be the one on which a sandbox wakes.
    - expression: >-
        !variables.snapshot ||
        (variables.after.?usedBy == variables.before.?usedBy && variables.after.?usedOn == variables.before.?usedOn) ||
        (!has(variables.before.usedBy) && variables.after.?usedOn.orValue("") == variables.node) ||
        (!has(variables.after.usedBy) && !has(variables.after.usedOn) && variables.before.?usedOn.orValue("") == variables.node)
      message: A node's agent may only take an unused snapshot for that node, and give back one that it took.
    - expression: >-
        !variables.snapshot ||
        (variables.after.?nodeName == variables.before.?nodeName && variables.after.?moveTo == variables.before.?moveTo) ||
        (variables.before.?moveTo.orValue("") == variables.node && variables.after.?nodeName.orValue("") == variables.node && !has(variables.after.moveTo))
      message: A node's agent may only take over a snapshot that is moving to that node.
    # The controller certifies an advert's key under the name of its holder.
    - expression: >-
        request.kind.kind != "Lease" || (variables.node != "" && object.spec.?holderIdentity.orValue("") == variables.node &&
        object.metadata.name in ["paddock-store-sweeper", variables.advert])
      message: A node's agent may only write the advert of that node.
    # The controller then checks that the sandbox is on that node.
    - expression: request.kind.kind != "SandboxAlert" || (variables.node != "" && variables.node == object.spec.nodeName)
      message: A node's agent may only raise alerts in that node's name.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-node") }}
{{- end }}
