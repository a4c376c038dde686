# Written for agent-sandbox: no guest, no runtime class and the default network.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: web}
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - {name: web, image: "paddock.local/python:lab", command: [sleep, "3600"]}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: warm}
spec: {replicas: 1, sandboxTemplateRef: {name: web}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: empty}
spec: {replicas: 0, sandboxTemplateRef: {name: web}}
---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: bare}
spec:
  service: true
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: paddock.local/python:lab
          command: [python3, -m, http.server, --directory, /data, "8888"]
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
