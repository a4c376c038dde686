apiVersion: v1
kind: ResourceQuota
metadata:
  name: tenant
  {{- include "tenant.metadata" . | nindent 2 }}
spec:
  hard:
    requests.cpu: {{ .Values.quota.cpu | quote }}
    requests.memory: {{ .Values.quota.memory | quote }}
    requests.storage: {{ .Values.quota.storage | quote }}
    pods: {{ int .Values.quota.pods | quote }}
    {{- /* Snapshots fill the nodes' disks, and a sandbox that sleeps with its memory has one but no pod. */}}
    count/sandboxsnapshots.paddock.dev: {{ mul 10 (int .Values.quota.pods) | quote }}
    services.loadbalancers: "0"
    services.nodeports: "0"
---
# These classes would let a tenant's pods preempt everyone else's.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: tenant-priority
  {{- include "tenant.metadata" . | nindent 2 }}
spec:
  hard: {pods: "0"}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}]
---
apiVersion: v1
kind: LimitRange
metadata:
  name: tenant
  {{- include "tenant.metadata" . | nindent 2 }}
spec:
  limits:
    - type: Container
      defaultRequest: {cpu: 10m, memory: 32Mi}
      # The whole quota, so that no request which fits it is above its own limit.
      default: {cpu: {{ .Values.quota.cpu | quote }}, memory: {{ .Values.quota.memory | quote }}}
      max: {memory: {{ .Values.quota.memory | quote }}}
