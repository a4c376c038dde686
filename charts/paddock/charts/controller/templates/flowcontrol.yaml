{{- /* Refills stay in the API server's level for service accounts, so they never queue ahead of these. */}}
{{- if .Values.flowControl }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: paddock-claims
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    # With the API server's defaults, this is a seat for each of the controller's claim workers.
    nominalConcurrencyShares: 40
    # Lent seats come back too slowly for a burst.
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 100}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: paddock-claims
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: paddock-claims}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {name: paddock-controller, namespace: {{ .Release.Namespace | quote }}}}
      resourceRules:
        - {apiGroups: [agents.x-k8s.io], resources: [sandboxes], verbs: [get, update], namespaces: ["*"]}
        - {apiGroups: [extensions.agents.x-k8s.io], resources: [sandboxclaims/status], verbs: [update], namespaces: ["*"]}
        - {apiGroups: [extensions.agents.x-k8s.io], resources: [sandboxtemplates, sandboxwarmpools], verbs: [get], namespaces: ["*"]}
---
# A leader whose renewals queue behind its own refills would lose its lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: paddock-lease
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {name: paddock-controller, namespace: {{ .Release.Namespace | quote }}}}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: [{{ .Release.Namespace | quote }}]}
{{- end }}
