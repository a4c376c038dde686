# The comments and +type lines here are the source of values.schema.json and docs/values.md.

# The tenant's name, which is required. Its namespace is `agent-<name>`.
# +type=tenantName
name: ""

# The namespace of Paddock's release.
# +type=label
paddockNamespace: agent-sandbox-system

quota:
  # The CPU that its pods may request together. It is also the limit of a container that names none.
  # +type=cpuQuota
  cpu: 500m
  # The memory that its pods may request together, their runtime's overhead included. It is also the highest limit of one container.
  # +type=memory
  memory: 512Mi
  # How many pods it may have, spares included.
  # +type=positive
  pods: 10
  # The size of all its volumes and other PersistentVolumeClaims together.
  # +type=memory
  storage: 10Gi
  # When the quota is full, put the idle sandbox that was used longest ago to sleep, if that loses nothing. Off, new pods are refused.
  sleepWhenFull: true

# Let its sandboxes run as root inside gVisor or Kata, which template builds need. Its other pods are held to the restricted standard all the same.
allowRoot: false

# Services that its pods and sandboxes may reach. Each has a `name` and a `namespace`, and either `podLabels` and `ports`
# or a `preset`: litellm, qdrant, postgresql or valkey. A name that is a preset's needs nothing more.
# +type=services
services: []

# Hosts outside the cluster that its sandboxes may reach, on ports 80 and 443. Other pods never can.
# +type=domains
domains: []

# Let pods that are not sandboxes look up names. The cluster's DNS answers for any name, so they can leak data through it.
dns: true

# Addresses at which those pods reach a DNS cache on their node, such as 169.254.20.10. Only port 53 is opened.
# +type=addresses
resolvers: []

starter:
  # Create a Python template and a warm pool.
  enabled: true
  # The template's image.
  # +type=image
  image: docker.io/library/python:3.13
  # How many sandboxes the pool keeps warm at least. They count against the quota.
  replicas: 1
  # How many it may grow to while claims come quickly. Those make way when the quota is full. With 0 it keeps to `replicas`.
  maxReplicas: 4

# The templates that E2B's SDKs ask for. Each comes with a warm pool, once it has an image.
templates:
  base:
    # An image built from images/base. Without one, the SDKs get the starter's template in its place.
    # +type=optionalImage
    image: ""
    # How many sandboxes its pool keeps warm. They count against the quota.
    replicas: 1
    # The memory limit of each.
    # +type=memory
    memory: 512Mi
  codeInterpreter:
    # An image built from images/code-interpreter, or any other that has ipykernel.
    # +type=optionalImage
    image: ""
    # How many sandboxes its pool keeps warm, each with a running kernel. They count against the quota.
    replicas: 1
    # The memory limit of each.
    # +type=memory
    memory: 512Mi
  # Let both use sudo and write anywhere. This lowers the namespace's Pod Security to baseline. gVisor also needs its flag allow-suid.
  sudo: false
