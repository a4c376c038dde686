{{- if .Values.global.installer.nodeSelector }}
{{- /* The helpers name things after the chart that calls them. */}}
{{- $part := dict "Chart" (dict "Name" "installer" "AppVersion" .Chart.AppVersion) "Release" .Release "Values" (dict "global" .Values.global) }}
{{ include "paddock.identity" $part }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" $part | nindent 2 }}
rules:
  # The admission policy paddock-installer limits the patch to its own labels on its own node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch, patch]
  # To learn which older versions of runsc are still needed.
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "paddock.metadata" $part | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [paddock-installer]
    verbs: [get, update]
  # To follow the pod that proves the handler.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "paddock.metadata" $part | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock-installer}
subjects:
  {{- include "paddock.subject" $part | nindent 2 }}
---
# Only the node that holds this restarts containerd.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "paddock.metadata" $part | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "paddock.clusterMetadata" $part | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: by-the-installer
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:paddock-installer" .Release.Namespace | toJson }}
  variables:
    - {name: labels, expression: '[oldObject.metadata.?labels.orValue({}), object.metadata.?labels.orValue({})]'}
    - {name: annotations, expression: '[oldObject.metadata.?annotations.orValue({}), object.metadata.?annotations.orValue({})]'}
  validations:
    - expression: >-
        object.metadata.name == request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0] &&
        object.spec == oldObject.spec &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        variables.labels.all(keys, keys.all(key, variables.labels[0][?key] == variables.labels[1][?key] ||
        key in ["paddock.dev/installer", "paddock.dev/gvisor", "paddock.dev/memory-sleep"])) &&
        variables.annotations.all(keys, keys.all(key, variables.annotations[0][?key] == variables.annotations[1][?key] ||
        key == "paddock.dev/installer-message"))
      message: An installer may change only its own labels and message, on its own node.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-installer") }}
{{- end }}
