# For the namespace of kagent's sandboxed agents. kagent makes the Sandboxes itself, so this is the namespace's default.
apiVersion: paddock.dev/v1alpha1
kind: SandboxPolicy
metadata:
  name: default
spec:
  egress:
    # Agents keep their sessions in kagent's controller.
    services:
      - {name: kagent-controller, namespace: kagent, ports: [8083]}
    # Your LLM provider. List a gateway in the cluster, and any MCP servers, under services instead.
    domains:
      - {name: llm.example.com, ports: [443]}
  # The controller calls each agent at <name>.<namespace>:8080.
  ingress:
    - namespace: kagent
      podLabels: {app.kubernetes.io/component: controller}
      ports: [8080]
