# Lets sandboxes use an LLM gateway, Qdrant, PostgreSQL and Valkey in the cluster, and nothing outside it.
apiVersion: paddock.dev/v1alpha1
kind: SandboxPolicy
metadata:
  name: backends
spec:
  egress:
    services:
      - {name: litellm, namespace: ai, ports: [4000]}
      - {name: qdrant, namespace: data, ports: [6333, 6334]}
      - {name: postgresql, namespace: data, ports: [5432]}
      - {name: valkey, namespace: data, ports: [6379]}
