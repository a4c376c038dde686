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
    # The RuntimeClass of sandboxes that name none. Empty leaves them on the nodes' default runtime.
    default: gvisor
    # The classes that a sandbox may use, whoever creates them, each with its kind: gvisor, kata or runc.
    allowed:
      - {name: gvisor, kind: gvisor}
    # Insist on gVisor or Kata. Turn this off to permit runc; such sandboxes are listed as Unisolated.
    required: true
  seccomp:
    # Run sandboxes under Paddock's profiles. Off, pods name RuntimeDefault, which gVisor and Kata ignore by default.
    enabled: true
    # The nodes already have the files of seccomp/ in <kubelet root>/seccomp/paddock/, so `node` may be off.
    preinstalled: false
    # Other Localhost profiles that a sandbox may name.
    allowed: []
  network:
    # What enforces domain rules: proxy works on any CNI; cilium needs no proxy settings in programs.
    mode: proxy
    # Have each guest prove its network policy before it runs anything. Off, sandboxes are listed as Unfenced.
    fenceCheck: true
    # Link-local addresses at which pods reach the cluster's DNS, such as a node cache's 169.254.20.10.
    resolvers: []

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
  # Domains of the pod annotations that a claim may add. Empty allows all but reserved ones and those
  # of well-known sidecar injectors. Set it if any other webhook acts on pod annotations.
  claimAnnotationDomains: []
  # The age at which every claim expires, such as 24h, so that a dead client's
  # sandbox is reclaimed. 0s means never.
  maxClaimLifetime: 0s
  # Give claims a priority level of their own in the API server, apart from refills.
  flowControl: true
  # The spec of the SandboxPolicy for namespaces that have none named "default". Empty lets nothing out.
  defaultPolicy: {}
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
  # Gateways that authenticate callers themselves, as namespace/service-account. They are admitted
  # to namespaces labelled paddock.dev/router-trusted-gateway=true.
  trustedGateways: []
  # How long a stopping replica waits for open requests and streams.
  drainSeconds: 300
  # How many requests and streams each replica holds open. One namespace may take three quarters. Memory grows with it.
  maxRequests: 4096
  # How many of those may go to one sandbox.
  maxRequestsPerSandbox: 512
  # Requests and limits of each replica.
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 2Gi}
  # Labels of the nodes to run on.
  nodeSelector: {}
  # Taints to tolerate.
  tolerations: []

egress:
  # Run egress: the proxy, the DNS filter and the far end of the fence check.
  enabled: true
  # Replicas share nothing, so any number works.
  replicas: 2
  # How many connections one sandbox may hold open through each replica.
  maxConnectionsPerSandbox: 256
  # Requests and limits of each replica.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 2Gi}
  # Labels of the nodes to run on.
  nodeSelector: {}
  # Taints to tolerate.
  tolerations: []

node:
  # Run the agent that puts the seccomp profiles on each node.
  enabled: true
  # The kubelet's root folder on the nodes.
  kubeletRoot: /var/lib/kubelet
  # Requests and limits on each node.
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 256Mi}
  # Labels of the nodes to run on. They must cover every node that runs sandboxes.
  nodeSelector: {}
  # Taints to tolerate.
  tolerations: [{operator: Exists}]

isolation:
  # Install the RuntimeClasses and the admission rules.
  enabled: true
  # Refuse unsafe templates, Sandboxes and claims when they are applied. The controller refuses them regardless.
  admission: true
  # The classes that the chart can create. To let sandboxes use one, also list it in global.runtime.allowed.
  runtimeClasses:
    gvisor:
      # Create the class. Turn this off where the cloud supplies it, as GKE does.
      create: true
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      tolerations: []
    kata-qemu:
      # Create the class. Leave this off if kata-deploy creates it.
      create: false
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      tolerations: []
    kata-clh:
      # Create the class. Leave this off if kata-deploy creates it.
      create: false
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      tolerations: []
    kata-qemu-nvidia-gpu:
      # Create the class. Leave this off if kata-deploy creates it.
      create: false
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      tolerations: []

starter:
  # Create a namespace with a Python template and a warm pool.
  enabled: true
  # That namespace. Uninstalling leaves it, because it may hold sandboxes and volumes.
  namespace: agent-sandbox
  # The template's image. Any image works: the guest is injected.
  image: docker.io/library/python:3.13-slim
  # How many sandboxes the pool keeps warm.
  replicas: 2
