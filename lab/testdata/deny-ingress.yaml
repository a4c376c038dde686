apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-ingress}
spec:
  podSelector:
    matchLabels: {app: web}
  policyTypes: [Ingress]
