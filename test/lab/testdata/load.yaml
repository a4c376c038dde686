apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: load}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agent-sandbox-router-client}
subjects: [{kind: ServiceAccount, name: default}]
---
apiVersion: v1
kind: Pod
metadata: {name: load}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: load
      image: paddock.local/python:lab
      command: [python3, /load/load.py]
      env:
        - {name: SANDBOX, valueFrom: {configMapKeyRef: {name: load, key: SANDBOX}}}
      startupProbe:
        exec: {command: [test, -e, /tmp/started]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 150
      volumeMounts: [{name: load, mountPath: /load}]
  volumes: [{name: load, configMap: {name: load}}]
