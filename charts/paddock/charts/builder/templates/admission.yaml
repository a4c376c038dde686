{{- if .Values.global.builds.registry }}
# Whoever writes any pod's spec can read its namespace's Secrets. The builder writes only pods that have none.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [agents.x-k8s.io, extensions.agents.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [sandboxes, sandboxtemplates, sandboxwarmpools]
  matchConditions:
    - name: by-the-builder
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:paddock-builder" .Release.Namespace | toJson }}
  validations:
    - expression: >-
        namespaceObject.metadata.?labels[?"paddock.dev/allow-root"].orValue("") == "true" &&
        (oldObject == null || oldObject.metadata.?labels[?"paddock.dev/managed-template"].hasValue())
      reason: Forbidden
      message: The builder writes only in namespaces labelled paddock.dev/allow-root=true, and replaces only what is labelled paddock.dev/managed-template.
    - expression: >-
        request.kind.kind == "SandboxWarmPool" || [dyn(object).spec.podTemplate.spec].all(pod, !has(dyn(object).spec.volumeClaimTemplates) &&
        pod.all(field, field in ["containers", "volumes", "securityContext", "nodeSelector", "terminationGracePeriodSeconds"]) &&
        pod.?volumes.orValue([]).all(v, v.all(field, field in ["name", "emptyDir"])) &&
        pod.containers.all(c, !has(c.envFrom) && c.?env.orValue([]).all(e, !has(e.valueFrom))))
      reason: Forbidden
      message: The builder may write only pods that have no Secret, token or volume but an emptyDir.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-builder") }}
---
{{- $root := .Values.global.builds.registry | trimSuffix "/" | splitn "/" 2 }}
# Every node can pull every built image, so this is what keeps one namespace from running another's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-built-images
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
      - {apiGroups: [agents.x-k8s.io, extensions.agents.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxes, sandboxtemplates]}
  matchConditions:
    # The controller's Sandboxes are checked as their pods are made, which keeps this off a claim's path.
    - name: not-a-sandbox-of-the-controller
      expression: >-
        request.kind.kind != "Sandbox" ||
        request.userInfo.username != {{ printf "system:serviceaccount:%s:paddock-controller" .Release.Namespace | toJson }}
  variables:
    - name: pod
      expression: 'request.kind.kind == "Pod" ? dyn(object).spec : dyn(object).spec.podTemplate.spec'
    - name: images
      expression: >-
        (variables.pod.containers + variables.pod.?initContainers.orValue([]) + variables.pod.?ephemeralContainers.orValue([])).map(c, c.?image.orValue("")) +
        variables.pod.?volumes.orValue([]).map(v, v.?image.?reference.orValue(""))
    # A host is the same in upper case, with a last dot or with a port.
    - name: root
      expression: {{ printf "^(?i:%s)[.]?(:[0-9]+)?/%s/" (splitList ":" $root._0 | first | regexQuoteMeta) (regexQuoteMeta $root._1) | toJson | toJson }}
  validations:
    - expression: variables.images.all(image, !image.matches(variables.root) || image.matches(variables.root + request.namespace + "([:@]|$)"))
      reason: Forbidden
      message: The image was built in another namespace. Build it in this one with `paddock template create`.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-built-images") }}
{{- end }}
