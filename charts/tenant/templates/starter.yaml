{{- if .Values.starter.enabled }}
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: python-sandbox-template
  {{- include "tenant.metadata" . | nindent 2 }}
  annotations:
    paddock.dev/guest: inject
    paddock.dev/entrypoint: skip
spec:
  podTemplate:
    {{- tpl (.Files.Get "files/paddock/starter-pod.yaml") . | fromYaml | toYaml | nindent 4 }}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: python-sandbox-pool
  {{- include "tenant.metadata" . | nindent 2 }}
  annotations:
    paddock.dev/max-replicas: {{ int .Values.starter.maxReplicas | quote }}
spec:
  replicas: {{ int .Values.starter.replicas }}
  sandboxTemplateRef: {name: python-sandbox-template}
  updateStrategy: {type: Recreate}
{{- end }}
