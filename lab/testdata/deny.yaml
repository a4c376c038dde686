apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny}
spec:
  podSelector:
    matchLabels: {app: python}
  policyTypes: [Egress]
