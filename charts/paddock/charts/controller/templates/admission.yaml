# The controller writes to Nodes only to keep autoscalers from removing a snapshot's only copy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:paddock-controller" .Release.Namespace | toJson }}
  variables:
    - {name: before, expression: 'oldObject.metadata.?annotations.orValue({})'}
    - {name: after, expression: 'object.metadata.?annotations.orValue({})'}
  validations:
    - expression: >-
        object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        (variables.before.map(key, key) + variables.after.map(key, key)).all(key, variables.before[?key] == variables.after[?key] ||
        key in ["paddock.dev/holds-only-copies", "cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"])
      message: The controller may change only a Node's annotations for autoscalers.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-controller") }}
