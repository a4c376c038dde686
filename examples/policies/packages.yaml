# Lets sandboxes install from your package mirror and clone from GitHub.
# To use it, annotate a template with `paddock.dev/policy: packages`.
apiVersion: paddock.dev/v1alpha1
kind: SandboxPolicy
metadata:
  name: packages
spec:
  egress:
    domains:
      - name: packages.example.com
      - name: github.com
        ports: [443]
      - name: "*.githubusercontent.com"
        ports: [443]
