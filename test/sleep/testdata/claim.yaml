# The same counter, as a claim with no PersistentVolumeClaim, so that it wakes in waiting pods.
apiVersion: paddock.dev/v1alpha1
kind: SandboxPolicy
metadata: {name: sleepy}
spec: {suspendMode: Memory}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: counter
  annotations: {paddock.dev/guest: inject, paddock.dev/policy: sleepy}
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: python
          image: paddock.local/python:lab
          command: [python3, /program/counter.py]
          resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 512Mi}}
          volumeMounts:
            - {name: program, mountPath: /program}
            - {name: data, mountPath: /data}
      volumes:
        - {name: program, configMap: {name: counter}}
        - {name: data, emptyDir: {}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata: {name: counter}
spec: {warmPoolRef: {name: shadow-pool-counter}}
