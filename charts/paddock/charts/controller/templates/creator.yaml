# `paddock ls -l` shows who created a sandbox, so nobody may pass one off as someone else's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-creator
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agents.x-k8s.io, extensions.agents.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxes, sandboxclaims]}
  variables:
    - {name: before, expression: 'oldObject == null ? "" : oldObject.metadata.?annotations[?"paddock.dev/creator"].orValue("")'}
    - {name: after, expression: 'object.metadata.?annotations[?"paddock.dev/creator"].orValue("")'}
  validations:
    # Whoever may impersonate a user could act as them anyway. This lets an operator restore a backup. The router names API keys.
    - expression: >-
        variables.after == variables.before || (oldObject == null && variables.after == request.userInfo.username) ||
        (oldObject == null && variables.after.startsWith("paddock:key:") && request.userInfo.username == {{ printf "system:serviceaccount:%s:paddock-router" .Release.Namespace | toJson }}) ||
        authorizer.group("").resource("users").name(variables.after).check("impersonate").allowed()
      reason: Forbidden
      message: The annotation paddock.dev/creator must be your own user name, and cannot be changed. Leave it out of a new object, and leave it alone on one that exists.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-creator") }}
