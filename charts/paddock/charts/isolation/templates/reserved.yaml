{{- /* Kubernetes' edit role can write pods and NetworkPolicies. These keep it from passing them off as Paddock's. */}}
{{- if .Values.admission }}
{{- $controller := printf "system:serviceaccount:%s:paddock-controller" .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-fences
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {paddock.dev/sandbox: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [networkpolicies]}
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != {{ toJson $controller }}
  validations:
    - expression: >-
        oldObject != null &&
        ["paddock.dev/sandbox", "paddock.dev/fence"].all(key, object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]) &&
        (object.metadata.?annotations.orValue({}).map(key, key) + oldObject.metadata.?annotations.orValue({}).map(key, key)).all(key,
        !key.matches("^(paddock[.]dev/|dev[.]gvisor[.])") || object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]) &&
        (request.kind.kind == "Pod" || object.spec == oldObject.spec)
      message: >-
        Only Paddock's controller creates objects labelled paddock.dev/sandbox or changes their fence. Create a Sandbox, or edit a SandboxPolicy.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-fences") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-snapshots
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [paddock.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxsnapshots]}
  matchConditions:
    - name: sleep-name-and-not-the-controller
      expression: request.userInfo.username != {{ toJson $controller }} && request.name.matches("^sleep-[0-9a-f-]{36}$")
  validations:
    # The garbage collector removes finalizers and owners.
    - expression: >-
        oldObject != null && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers.orValue([]).all(name, name in oldObject.metadata.?finalizers.orValue([]))
      message: A name of the form sleep-<UID> is for the snapshot of a sleeping sandbox, which Paddock's controller keeps. Choose another name.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-snapshots") }}
---
# Clients delete their claims as a matter of course, which would destroy the evidence.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-quarantine
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agents.x-k8s.io, extensions.agents.x-k8s.io], apiVersions: ["*"], operations: [DELETE], resources: [sandboxes, sandboxclaims]}
      - {apiGroups: [paddock.dev], apiVersions: ["*"], operations: [DELETE], resources: [sandboxsnapshots]}
  matchConditions:
    - name: quarantined
      expression: >-
        oldObject.?status.?conditions.orValue([]).exists(c, c.type == "Quarantined") ||
        (oldObject.metadata.?annotations[?"paddock.dev/urgent"].orValue("") == "true" && oldObject.?status.?origin.?sleep.orValue(false))
  validations:
    - expression: authorizer.group("paddock.dev").resource("sandboxalerts").namespace(request.namespace).check("delete").allowed()
      reason: Forbidden
      message: The sandbox is quarantined, and is kept for an operator to look at. Ask one to release or delete it.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-quarantine") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-priority
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  # This one sees every new pod, so a fault in it must not stop them.
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}]
    objectSelector:
      matchExpressions: [{key: paddock.dev/sandbox, operator: NotIn, values: ["true"]}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: object.spec.?priorityClassName.orValue("") != "paddock-system"
      message: The PriorityClass paddock-system is for Paddock's own pods. Remove priorityClassName, or name another.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-priority") }}
{{- end }}
