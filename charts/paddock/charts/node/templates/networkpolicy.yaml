{{- if include "paddock.node.watchesCluster" . }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "paddock.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8081}]
    # The certificates keep strangers from snapshots. This keeps them from using up the connections.
    - ports: [{port: 8444}]
      from:
        - podSelector:
            matchLabels:
              {{- include "paddock.selector" . | nindent 14 }}
{{- end }}
