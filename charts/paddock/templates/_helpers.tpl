{{/* The image of a part. Takes (list $ "part"). */}}
{{- define "paddock.image" -}}
{{- $root := index . 0 }}{{ $part := index . 1 }}{{ $images := $root.Values.global.images -}}
{{ printf "%s/%s:%s" (trimSuffix "/" $images.registry) $part (get ($images.tags | default dict) $part | default $images.tag | default $root.Chart.AppVersion) }}
{{- end }}

{{- define "paddock.labels" -}}
app.kubernetes.io/part-of: paddock
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Selects a subchart's pods. Sandboxes cannot carry this key, so they cannot pose as one of our parts. */}}
{{- define "paddock.selector" -}}
paddock.dev/component: {{ .Chart.Name }}
{{- end }}

{{/* Name and labels of a subchart's cluster-wide object. */}}
{{- define "paddock.clusterMetadata" -}}
name: paddock-{{ .Chart.Name }}
labels:
  {{- include "paddock.labels" . | nindent 2 }}
  {{- include "paddock.selector" . | nindent 2 }}
{{- end }}

{{/* Name, namespace and labels of a subchart's object. */}}
{{- define "paddock.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "paddock.clusterMetadata" . }}
{{- end }}

{{- define "paddock.subject" -}}
- kind: ServiceAccount
  name: paddock-{{ .Chart.Name }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* A subchart's service account, bound to the ClusterRole of the same name. */}}
{{- define "paddock.identity" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "paddock.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: paddock-{{ .Chart.Name }}}
subjects:
  {{- include "paddock.subject" . | nindent 2 }}
{{- end }}

{{- define "paddock.pullSecrets" -}}
{{- with .Values.global.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "paddock.podAnnotations" -}}
{{- with .Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Where and with what priority a subchart's pods run. */}}
{{- define "paddock.placement" -}}
priorityClassName: {{ .Values.global.priorityClassName | default "paddock-system" | quote }}
{{- include "paddock.pullSecrets" . }}
{{- with .Values.affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
nodeSelector:
  {{- merge (deepCopy (.Values.nodeSelector | default dict)) (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- with .Values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The pod fields that the replicated, unprivileged parts share. */}}
{{- define "paddock.pod" -}}
serviceAccountName: paddock-{{ .Chart.Name }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "paddock.selector" . | nindent 8 }}
{{ include "paddock.placement" . }}
{{- end }}

{{/* The container fields that they share. Each serves its probes on 8081. */}}
{{- define "paddock.container" -}}
name: {{ .Chart.Name }}
image: {{ include "paddock.image" (list . .Chart.Name) | quote }}
imagePullPolicy: {{ .Values.global.images.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- /* Helm leaves a subchart's nulls in, and Kubernetes would read them as zero. */}}
{{- $resources := dict }}
{{- range $kind, $amounts := .Values.resources }}
{{- range $name, $amount := $amounts }}
{{- if $amount }}{{ $resources = merge $resources (dict $kind (dict $name $amount)) }}{{ end }}
{{- end }}
{{- end }}
resources:
  {{- toYaml $resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
readinessProbe:
  httpGet: {path: /readyz, port: 8081}
  periodSeconds: 2
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: 8081}
  timeoutSeconds: 10
  failureThreshold: 6
env:
  - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
{{- end }}

{{/* More of a container's env, to follow paddock.container. */}}
{{- define "paddock.tracing" -}}
{{- if .Values.global.tracing.endpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ .Values.global.tracing.endpoint | quote }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ .Values.global.tracing.sampleRatio | quote }}}
{{- if .Values.global.tracing.caConfigMap }}
- {name: OTEL_EXPORTER_OTLP_CERTIFICATE, value: /etc/paddock/collector/ca.crt}
{{- end }}
{{- end }}
{{- end }}

{{/* The container's mounts and the pod's volumes: the collector's authority, and the router's own certificate and its token for the builder. It ends a pod's spec. */}}
{{- define "paddock.certificates" -}}
{{- $collector := .Values.global.tracing.caConfigMap }}
{{- $own := (.Values.tls | default dict).secretName }}
{{- $builder := and (eq .Chart.Name "router") .Values.global.builds.registry }}
{{- if or $collector $own $builder }}
    volumeMounts:
      {{- if $collector }}
      - {name: collector, mountPath: /etc/paddock/collector, readOnly: true}
      {{- end }}
      {{- if $own }}
      - {name: tls, mountPath: /etc/paddock/tls, readOnly: true}
      {{- end }}
      {{- if $builder }}
      - {name: builder, mountPath: /etc/paddock/builder, readOnly: true}
      {{- end }}
volumes:
  {{- if $builder }}
  - {name: builder, projected: {sources: [{serviceAccountToken: {audience: paddock.dev/builder, path: token}}]}}
  {{- end }}
  {{- with $collector }}
  - {name: collector, configMap: {name: {{ quote . }}}}
  {{- end }}
  {{- with $own }}
  - {name: tls, secret: {secretName: {{ quote . }}}}
  {{- end }}
{{- end }}
{{- end }}

{{/* The head of a subchart's Deployment spec. A rollout adds a replica before it removes one. */}}
{{- define "paddock.rollout" -}}
replicas: {{ int .Values.replicas }}
revisionHistoryLimit: 3
strategy:
  rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
selector:
  matchLabels:
    {{- include "paddock.selector" . | nindent 4 }}
{{- end }}

{{/* Lets a drain take one of a subchart's replicas at a time. */}}
{{- define "paddock.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "paddock.selector" . | nindent 6 }}
{{- end }}

{{/* Enforces the ValidatingAdmissionPolicy of the same name. Takes (dict "root" . "name" "..."). */}}
{{- define "paddock.admissionBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "paddock.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [{{ .action | default "Deny" }}]
{{- end }}

{{/* Not empty if gVisor sandboxes keep their memory. */}}
{{- define "paddock.memorySleep" -}}
{{- $global := .Values.global -}}
{{ if or $global.sleep.memory (and $global.installer.nodeSelector $global.installer.memorySleep $global.sleep.files) }}true{{ end }}
{{- end }}

{{/* Not empty if the installer's nodes are to be watched. */}}
{{- define "paddock.installerDetects" -}}
{{ if and .Values.global.installer.nodeSelector .Values.global.installer.detection }}true{{ end }}
{{- end }}
