global:
  images:
    # Where `make images REGISTRY=...` pushed Paddock's images.
    registry: paddock.local
    # The images' tag. Empty means the chart's appVersion.
    tag: ""
    # Tags for single images, by name, such as `router: fix-1`.
    tags: {}
    # The pull policy of Paddock's own pods.
    pullPolicy: IfNotPresent
    # Names of pull Secrets. Sandboxes pull the guest, so their namespaces need these Secrets too.
    pullSecrets: []
  # The cluster's DNS domain.
  clusterDomain: cluster.local
  runtime:
    # The RuntimeClass of sandboxes that name none.
    default: gvisor

crds:
  # Install and upgrade the CRDs. Uninstalling never removes them.
  enabled: true

controller:
  # Run the controller.
  enabled: true
  # One replica leads and the others stand by.
  replicas: 2
  # How the guest gets into a pod: image-volume, init-container, or auto, which
  # takes image volumes when the API server and every node are new enough.
  guestDelivery: auto
  # Domains of the pod labels that a claim may add.
  claimLabelDomains: [sandbox.users.io]
  # The age at which every claim expires, such as 24h, so that a dead client's
  # sandbox is reclaimed. 0s means never.
  maxClaimLifetime: 0s
  # Requests and limits of each replica.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}
  # Labels of the nodes to run on.
  nodeSelector: {}
  # Taints to tolerate.
  tolerations: []

router:
  # Run the router.
  enabled: true
  # Replicas share nothing, so any number works. Two survive a restart.
  replicas: 2
  # Also route <prefix>/<namespace>/<sandbox>/<port>/..., for clients that cannot set headers. Empty is off.
  pathPrefix: ""
  # How long a stopping replica waits for open requests and streams.
  drainSeconds: 300
  # Requests and limits of each replica.
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  # Labels of the nodes to run on.
  nodeSelector: {}
  # Taints to tolerate.
  tolerations: []

isolation:
  # Install the RuntimeClasses.
  enabled: true
  runtimeClasses:
    gvisor:
      # Create the class. Turn this off where the cloud supplies it, as GKE does.
      create: true
      # The runtime's name in the nodes' containerd configuration.
      handler: runsc

starter:
  # Create a namespace with a Python template and a warm pool.
  enabled: true
  # That namespace. Uninstalling leaves it, because it may hold sandboxes and volumes.
  namespace: agent-sandbox
  # The template's image. Any image works: the guest is injected.
  image: docker.io/library/python:3.13-slim
  # How many sandboxes the pool keeps warm.
  replicas: 2
