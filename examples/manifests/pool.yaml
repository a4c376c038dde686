# A template, and a pool that keeps one sandbox of it warm. The claim examples need both.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: python
  annotations:
    # Adds the server for commands and files to any image.
    paddock.dev/guest: inject
    # The image's own program does not run. To run one, give the container a command instead.
    paddock.dev/entrypoint: skip
spec:
  # Lets a claim add variables, but not replace the template's.
  envVarsInjectionPolicy: Allowed
  podTemplate:
    spec:
      # A tenant enforces the restricted Pod Security Standard, which asks for both security contexts.
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: python
          image: docker.io/library/python:3.13-slim
          workingDir: /workspace
          env:
            - {name: HOME, value: /workspace}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {cpu: "1", memory: 512Mi}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: python
spec:
  replicas: 1
  sandboxTemplateRef:
    name: python
  updateStrategy:
    # Replace waiting sandboxes when the template changes.
    type: Recreate
