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
    # Open to all, even under a default deny: only a sandbox's own policy may keep it from
    # the canary, or the fence check proves nothing. The other ports refuse strangers themselves.
    - ports:
        - {port: 3128, protocol: TCP}
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
        - {port: 8090, protocol: TCP}
        - {port: 61999, protocol: TCP}
    # The metrics name every tenant's sandboxes, so no sandbox gets them, directly or through the proxy.
    - ports:
        - {port: 8081, protocol: TCP}
      from:
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - {key: paddock.dev/sandbox, operator: DoesNotExist}
              - {key: paddock.dev/component, operator: NotIn, values: [egress]}
    # This port lists any sandbox's hosts. Only the router may ask, because it checks each caller's rights.
    - ports:
        - {port: 8091, protocol: TCP}
      from:
        - podSelector:
            matchLabels: {paddock.dev/component: router}
