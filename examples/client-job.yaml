# A client in the cluster, with nothing but the client role. Replace paddock.local with your registry.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hello, namespace: agent-sandbox}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hello, namespace: agent-sandbox}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agent-sandbox-router-client}
subjects: [{kind: ServiceAccount, name: hello, namespace: agent-sandbox}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: hello, namespace: agent-sandbox}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: hello
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: client
          image: paddock.local/cli:0.1.0
          args: [run, --, echo, hello]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: router-token, mountPath: /var/run/secrets/paddock.dev, readOnly: true}]
      # Optional. The router then gets a token that lasts ten minutes, and that the API server refuses.
      volumes:
        - name: router-token
          projected:
            sources: [{serviceAccountToken: {audience: paddock.dev/router, expirationSeconds: 600, path: token}}]
