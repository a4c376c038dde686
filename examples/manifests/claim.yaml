# Takes a sandbox from the pool in pool.yaml. Its name appears in status.sandbox.name.
# Deleting the claim destroys the sandbox.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: session
spec:
  warmPoolRef:
    name: python
