# The older form names the template in pool.yaml. Any pool of that template serves it.
apiVersion: extensions.agents.x-k8s.io/v1alpha1
kind: SandboxClaim
metadata:
  name: early-session
spec:
  sandboxTemplateRef:
    name: python
