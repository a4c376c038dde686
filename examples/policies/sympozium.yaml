# For the namespace of Sympozium's agent runs. Sympozium makes the Sandboxes itself, so this is the namespace's default.
#
# Install Sympozium with networkPolicies.enabled=false if agents run in its own namespace.
# Network policies add up, and its own open ports 53 and 443 to every address.
apiVersion: paddock.dev/v1alpha1
kind: SandboxPolicy
metadata:
  name: default
spec:
  egress:
    # The event bus.
    services:
      - {name: nats, namespace: sympozium-system, ports: [4222]}
    # Your LLM provider. List a gateway or model server in the cluster under services instead.
    domains:
      - {name: llm.example.com, ports: [443]}
