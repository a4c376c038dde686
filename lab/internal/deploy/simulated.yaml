apiVersion: v1
kind: ServiceAccount
metadata: {name: kwok, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "lab:kwok"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: kwok, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kwok, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: kwok}
  template:
    metadata:
      labels: {app: kwok}
    spec:
      serviceAccountName: kwok
      containers:
        - name: kwok
          image: {{.Image}}
          args:
            - --manage-nodes-with-label-selector=type=kwok
            - --cidr=10.128.0.0/12
            - --node-ip=10.127.0.1
            - --node-lease-duration-seconds=80
          resources:
            requests: {cpu: 100m}
{{- range .Count}}
---
apiVersion: v1
kind: Node
metadata:
  name: simulated-{{.}}
  labels: {type: kwok, kubernetes.io/hostname: simulated-{{.}}, kubernetes.io/os: linux}
spec:
  taints: [{key: kwok.x-k8s.io/node, value: simulated, effect: NoSchedule}]
status:
  capacity: {cpu: "128", memory: 512Gi, ephemeral-storage: 4Ti, pods: "500"}
  allocatable: {cpu: "128", memory: 512Gi, ephemeral-storage: 4Ti, pods: "500"}
{{- end}}
