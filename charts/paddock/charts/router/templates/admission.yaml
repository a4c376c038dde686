# Apart from their scale, the router writes to Sandboxes only to keep them awake.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agents.x-k8s.io], apiVersions: ["*"], operations: [UPDATE], resources: [sandboxes]}
  matchConditions:
    - name: by-the-router
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:paddock-router" .Release.Namespace | toJson }}
  variables:
    - {name: before, expression: 'oldObject.metadata.?annotations.orValue({})'}
    - {name: after, expression: 'object.metadata.?annotations.orValue({})'}
  validations:
    - expression: >-
        object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        variables.before.all(key, key in variables.after) &&
        variables.after.all(key, key == "paddock.dev/active-until" || (key in variables.before && variables.before[key] == variables.after[key]))
      message: The router may change only the annotation paddock.dev/active-until.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-router") }}
---
# The router writes only those objects that were made with an API key.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-router-keys
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [extensions.agents.x-k8s.io, paddock.dev], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [sandboxclaims, sandboxsnapshots, sandboxbuilds, sandboxtemplates]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, DELETE], resources: [persistentvolumeclaims]}
  matchConditions:
    - name: by-the-router
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:paddock-router" .Release.Namespace | toJson }}
  validations:
    - expression: '(oldObject == null ? object : oldObject).metadata.?labels[?"paddock.dev/key"].hasValue()'
      reason: Forbidden
      message: The router may write only objects that have the label paddock.dev/key.
    - expression: >-
        request.kind.kind != "PersistentVolumeClaim" || object == null ||
        dyn(object).spec.all(field, field in ["accessModes", "resources", "storageClassName", "volumeMode"])
      reason: Forbidden
      message: The router may create only empty volumes.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-router-keys") }}
