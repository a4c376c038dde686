{{- $services := include "tenant.services" . | fromJsonArray }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tenant-deny
  {{- include "tenant.metadata" . | nindent 2 }}
  annotations:
    # It goes with the namespace, which from Kubernetes 1.33 deletes its pods first.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tenant-allow
  {{- include "tenant.metadata" . | nindent 2 }}
spec:
  # Sandboxes get their rules from the SandboxPolicy.
  podSelector:
    matchExpressions: [{key: paddock.dev/sandbox, operator: DoesNotExist}]
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .Values.paddockNamespace | quote }}}}
          podSelector: {matchLabels: {paddock.dev/component: router}}
      ports: [{port: 8080, protocol: TCP}, {port: 8443, protocol: TCP}]
    {{- if .Values.dns }}
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchExpressions: [{key: k8s-app, operator: In, values: [kube-dns, node-local-dns]}]}
        {{- range .Values.resolvers }}
        - ipBlock: {cidr: "{{ . }}/{{ ternary 128 32 (contains ":" .) }}"}
        {{- end }}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- end }}
    {{- range $services }}
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .namespace | quote }}}}
          podSelector: {matchLabels: {{ toJson .podLabels }}}
      ports:
        {{- range .ports }}
        - {port: {{ int . }}, protocol: TCP}
        {{- end }}
    {{- end }}
---
apiVersion: paddock.dev/v1alpha1
kind: SandboxPolicy
metadata:
  name: default
  {{- include "tenant.metadata" . | nindent 2 }}
spec:
  {{- if .Values.quota.sleepWhenFull }}
  maxAwake: {{ int .Values.quota.pods }}
  {{- end }}
  egress:
    {{- $domains := list }}
    {{- range .Values.domains }}{{ $domains = append $domains (dict "name" .) }}{{ end }}
    domains: {{ toJson $domains }}
    {{- $named := list }}
    {{- range $services }}{{ $named = append $named (omit . "podLabels") }}{{ end }}
    services: {{ toJson $named }}
