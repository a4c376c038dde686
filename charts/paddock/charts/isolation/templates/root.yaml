{{- /* A namespace that allows root in sandboxes has the baseline Pod Security Standard. This holds all its other pods to what restricted adds. */}}
{{- if .Values.admission }}
{{- $isolating := list }}
{{- range .Values.global.runtime.allowed }}
{{- if ne .kind "runc" }}{{ $isolating = append $isolating .name }}{{ end }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-root
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {paddock.dev/allow-root: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers]}
  matchConditions:
    - name: not-an-isolated-sandbox
      expression: >-
        object.metadata.?labels[?"paddock.dev/sandbox"].orValue("") != "true" || !(object.spec.?runtimeClassName.orValue("") in {{ toJson $isolating }})
  variables:
    - name: pod
      expression: dyn(object.spec).?securityContext.orValue({})
    - name: contexts
      expression: >-
        (dyn(object.spec).containers + dyn(object.spec).?initContainers.orValue([]) + dyn(object.spec).?ephemeralContainers.orValue([]))
        .map(c, c.?securityContext.orValue({}))
  validations:
    - expression: >-
        variables.pod.?runAsUser.orValue(1) != 0 && variables.contexts.all(s,
        s.?runAsNonRoot.or(variables.pod.?runAsNonRoot).orValue(false) && s.?runAsUser.orValue(1) != 0 &&
        !s.?allowPrivilegeEscalation.orValue(true) && "ALL" in s.?capabilities.?drop.orValue([]) &&
        s.?capabilities.?add.orValue([]).all(name, name == "NET_BIND_SERVICE") &&
        s.?seccompProfile.or(variables.pod.?seccompProfile).hasValue()) &&
        object.spec.?volumes.orValue([]).all(v, dyn(v).all(field,
        field in ["name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim", "projected", "secret"]))
      reason: Forbidden
      message: >-
        Only sandboxes on gVisor or Kata may run as root here. Any other pod must meet the restricted Pod Security Standard:
        set runAsNonRoot, a seccompProfile and allowPrivilegeEscalation=false, and drop ALL capabilities.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-root") }}
{{- end }}
