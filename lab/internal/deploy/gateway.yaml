apiVersion: v1
kind: Namespace
metadata: {name: gateway}
---
apiVersion: v1
kind: Secret
metadata: {name: lab, namespace: gateway}
type: kubernetes.io/tls
stringData: {tls.crt: {{printf "%q" .Certificate}}, tls.key: {{printf "%q" .Key}}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: traefik, namespace: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "lab:traefik"}
rules:
  - {apiGroups: [""], resources: [configmaps, namespaces, secrets, services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: ["*"], verbs: [get, list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "lab:traefik"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "lab:traefik"}
subjects: [{kind: ServiceAccount, name: traefik, namespace: gateway}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik, namespace: gateway}
spec:
  selector:
    matchLabels: {app: traefik}
  template:
    metadata:
      labels: {app: traefik}
    spec:
      serviceAccountName: traefik
      containers:
        - name: traefik
          image: {{.Image}}
          args: [--providers.kubernetesgateway, "--entrypoints.https.address=:8443", --global.checknewversion=false, --global.sendanonymoususage=false]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: lab, namespace: gateway}
spec:
  gatewayClassName: traefik
  listeners:
    - name: https
      port: 8443
      protocol: HTTPS
      tls: {certificateRefs: [{name: lab}]}
      allowedRoutes: {namespaces: {from: All}}
