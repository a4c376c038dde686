# A claim that ends by itself, at the earlier of two times. Needs pool.yaml.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: short-session
spec:
  warmPoolRef:
    name: python
  lifecycle:
    shutdownTime: "2099-01-31T18:00:00Z"
    # Counted from the end of the pod, which needs restartPolicy Never or OnFailure in the template.
    ttlSecondsAfterFinished: 300
    # The sandbox always goes. Retain, the default, would keep the claim as a record.
    shutdownPolicy: Delete
