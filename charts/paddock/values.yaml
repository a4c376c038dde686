# The comments and +type lines here are the source of values.schema.json and docs/values.md.

global:
  images:
    # Where `make images REGISTRY=...` pushed Paddock's images.
    # +type=registry
    registry: paddock.local
    # The images' tag. Empty means the chart's appVersion.
    # +type=tag
    tag: ""
    # Tags for single images, by name, such as `router: fix-1`.
    # +type=tags
    tags: {}
    # The pull policy of Paddock's own pods.
    # +type=pullPolicy
    pullPolicy: IfNotPresent
    # Names of pull Secrets. Sandboxes pull the guest, so their namespaces need these Secrets too.
    # +type=names
    pullSecrets: []
  builds:
    # Turns template builds on. Each namespace's images go to <registry>/<namespace>, so give a path that has nothing else under it,
    # such as registry.example.com/builds. The starter's namespace then lets sandboxes run as root.
    # +type=optionalRegistryPath
    registry: ""
  # The cluster's DNS domain.
  # +type=name
  clusterDomain: cluster.local
  runtime:
    # The RuntimeClass of sandboxes that name none. Empty leaves them on the nodes' default runtime.
    # +type=optionalName
    default: gvisor
    # The classes that a sandbox may use, whoever creates them, each with its kind: gvisor, kata or runc.
    # +type=runtimes
    allowed:
      - {name: gvisor, kind: gvisor}
    # Insist on gVisor or Kata. Turn this off to permit runc; such sandboxes are listed as Unisolated.
    required: true
  installer:
    # Install gVisor on the nodes with these labels, and send sandboxes there. It restarts containerd on each. Empty is off.
    # +type=strings
    nodeSelector: {}
    # Turn memory sleep on for those nodes, whatever global.sleep.memory says.
    memorySleep: true
    # Watch inside their sandboxes, whatever node.detection.gvisor says.
    detection: true
    # More flags for runsc, such as `platform: kvm`.
    # +type=strings
    runscFlags: {}
    # More lines of TOML for the runtime's table in containerd's config, such as `snapshotter = "native"`.
    # +type=text
    runtimeOptions: ""
    containerd:
      # containerd's config file. Empty means the usual one, or k3s's.
      # +type=optionalPath
      config: ""
      # containerd's socket. Empty means the usual one, or k3s's.
      # +type=optionalPath
      socket: ""
      # The systemd unit to restart. Empty means containerd, k3s or k3s-agent.
      # +type=optionalName
      unit: ""
  seccomp:
    # Run sandboxes under Paddock's profiles. Off, pods name RuntimeDefault, which gVisor and Kata ignore by default.
    enabled: true
    # The nodes already have the files of seccomp/ in `<kubelet root>/seccomp/paddock/`, so `node` may be off.
    preinstalled: false
    # Other Localhost profiles that a sandbox may name.
    # +type=words
    allowed: []
  network:
    # What enforces domain rules: proxy works on any CNI; cilium needs no proxy settings in programs.
    # +type=networkMode
    mode: proxy
    # Have each guest prove its network policy before it runs anything. Off, sandboxes are listed as Unfenced.
    fenceCheck: true
    # Link-local addresses at which pods reach the cluster's DNS, such as a node cache's 169.254.20.10.
    # +type=addresses
    resolvers: []
  sleep:
    # Save a sandbox's files when it sleeps, is suspended or is evicted. The node agent keeps them in node.stateDir.
    # Off, idle sandboxes stay awake and an eviction loses their files.
    files: true
    # Let gVisor sandboxes keep their memory too. Each node opts in: see docs/sleep.md.
    memory: false
    # How long an eviction or a drain waits for a sandbox to be saved, on top of the pod's own grace period.
    # +type=positive
    drainSeconds: 300
    # How many empty pods wait for wakes and forks, for each template and node that has lately saved a sandbox. With 0, each gets a new pod.
    waitingPods: 2
  # The PriorityClass of Paddock's own pods, which should outrank sandboxes. Empty creates paddock-system, which no other pod
  # may use. A class of yours is refused to sandboxes only.
  # +type=optionalName
  priorityClassName: ""
  tracing:
    # An OTLP/HTTP collector for the controller's and the router's spans, such as http://collector.monitoring:4318. Empty is off.
    # +type=optionalURL
    endpoint: ""
    # The share of requests to trace, from 0 to 1, when the caller has not decided.
    # +type=ratio
    sampleRatio: 0.1
    # A ConfigMap in the release's namespace whose ca.crt is the collector's authority, if that is a private one.
    # +type=optionalName
    caConfigMap: ""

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
  # +type=guestDelivery
  guestDelivery: auto
  # Domains of the pod labels that a claim may add.
  # +type=names
  claimLabelDomains: [sandbox.users.io]
  # Domains of the pod annotations that a claim may add. Empty allows all but reserved ones and those
  # of well-known sidecar injectors. Set it if any other webhook acts on pod annotations.
  # +type=names
  claimAnnotationDomains: []
  # Give each pod labels that name its sandbox and claim. Off, only a pod with a Service has any. Turn it off where Cilium
  # can't be told to ignore them, as on GKE, because each set of labels takes one of its identities.
  uniqueLabels: true
  # The age at which every claim expires, such as 24h, so that a dead client's
  # sandbox is reclaimed. 0s means never.
  # +type=duration
  maxClaimLifetime: 0s
  # How long a claim whose client has stopped renewing its lease is kept, asleep, after its last request.
  # +type=duration
  abandonedAfter: 168h
  # Give claims a priority level of their own in the API server, apart from refills.
  flowControl: true
  # The spec of the SandboxPolicy for namespaces that have none named "default". Empty lets nothing out.
  # +type=policy
  defaultPolicy: {}
  # Requests and limits of each replica.
  # +type=resources
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}
  # Labels of the nodes to run on.
  # +type=strings
  nodeSelector: {}
  # Taints to tolerate.
  # +type=tolerations
  tolerations: []
  # Node and pod affinity.
  # +type=affinity
  affinity: {}
  # Annotations of the pods.
  # +type=strings
  podAnnotations: {}

router:
  # Run the router.
  enabled: true
  # Replicas share nothing, so any number works. Two survive a restart.
  replicas: 2
  # Also route <prefix>/<namespace>/<sandbox>/<port>/..., for clients that cannot set headers. Empty is off.
  # +type=pathPrefix
  pathPrefix: ""
  previews:
    # Serve each sandbox's ports at <port>-<id>.<domain>. Choose a domain that none of your sites share, and add :PORT if browsers
    # need one. It takes wildcard DNS and a wildcard certificate. Empty is off.
    # +type=optionalDomainAndPort
    domain: ""
    # The listener of httproute's Gateway that has the wildcard certificate. Empty means httproute.parentRef.sectionName.
    # +type=optionalName
    sectionName: ""
  # Gateways that authenticate callers themselves, as namespace/service-account. They are admitted
  # to namespaces labelled paddock.dev/router-trusted-gateway=true.
  # +type=serviceAccounts
  trustedGateways: []
  tls:
    # A Secret of type kubernetes.io/tls in the release's namespace. Port 8443 then serves it in place of the certificate that is made in the cluster.
    # +type=optionalName
    secretName: ""
  volumes:
    # The size of each volume that an API key creates.
    # +type=memory
    size: 1Gi
    # Their StorageClass. Empty means the cluster's default.
    # +type=optionalName
    storageClass: ""
    # Let sandboxes on several nodes mount one at once. The class has to support ReadWriteMany.
    shared: false
  # How long a stopping replica waits for open requests and streams.
  drainSeconds: 300
  # How long a request is held for a sandbox that is waking.
  # +type=positive
  wakeSeconds: 120
  # How many requests and streams each replica holds open. One namespace may take three quarters. Memory grows with it.
  # +type=positive
  maxRequests: 4096
  # How many of those may go to one sandbox.
  # +type=positive
  maxRequestsPerSandbox: 512
  # Requests and limits of each replica.
  # +type=resources
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 2Gi}
  # Labels of the nodes to run on.
  # +type=strings
  nodeSelector: {}
  # Taints to tolerate.
  # +type=tolerations
  tolerations: []
  # Node and pod affinity.
  # +type=affinity
  affinity: {}
  # Annotations of the pods.
  # +type=strings
  podAnnotations: {}

egress:
  # Run egress: the proxy, the DNS filter and the far end of the fence check.
  enabled: true
  # Any number works.
  replicas: 2
  # How many connections one sandbox may hold open through each replica.
  # +type=positive
  maxConnectionsPerSandbox: 256
  upstream:
    # A ConfigMap in the release's namespace whose ca.crt has private authorities of hosts that get secrets or have path rules.
    # +type=optionalName
    caConfigMap: ""
    # A Secret in the release's namespace whose key url is your own proxy to the internet, as http://[USER:PASSWORD@]HOST:PORT.
    # +type=optionalName
    proxySecret: ""
  # Requests and limits of each replica.
  # +type=resources
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 2Gi}
  # Labels of the nodes to run on.
  # +type=strings
  nodeSelector: {}
  # Taints to tolerate.
  # +type=tolerations
  tolerations: []
  # Node and pod affinity.
  # +type=affinity
  affinity: {}
  # Annotations of the pods.
  # +type=strings
  podAnnotations: {}

# It runs once global.builds.registry is set.
builder:
  # A Secret of type kubernetes.io/dockerconfigjson in the release's namespace. It has the right to push to that registry,
  # and to pull any private images that every namespace may build on.
  # +type=optionalName
  secretName: ""
  # A ConfigMap in the release's namespace whose ca.crt has the private authorities of registries.
  # +type=optionalName
  caConfigMap: ""
  # Hosts that a build's first image may be on, beside that registry's.
  # +type=words
  baseRegistries: [docker.io, ghcr.io, quay.io, gcr.io, public.ecr.aws, mcr.microsoft.com, registry.k8s.io, nvcr.io]
  # How many builds run at once. One namespace has at most two of them.
  # +type=positive
  concurrent: 8
  limits:
    # How long one build may run.
    # +type=duration
    time: 1h
    # The highest processor limit that a built template may have.
    # +type=cpuQuota
    cpu: "8"
    # The highest memory limit that it may have.
    # +type=memory
    memory: 16Gi
    # How much one build's steps may write.
    # +type=memory
    disk: 10Gi
    # How large the files that one step copies may be.
    # +type=memory
    upload: 1Gi
  # Requests and limits of the builder itself.
  # +type=resources
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}
  # Labels of the nodes to run on. Images are built for the architecture of its node.
  # +type=strings
  nodeSelector: {}
  # Taints to tolerate.
  # +type=tolerations
  tolerations: []
  # Node and pod affinity.
  # +type=affinity
  affinity: {}
  # Annotations of the pod.
  # +type=strings
  podAnnotations: {}

node:
  # Run the agent that puts the seccomp profiles on each node, and saves, restores and watches its sandboxes.
  enabled: true
  # The kubelet's root folder on the nodes.
  # +type=absolutePath
  kubeletRoot: /var/lib/kubelet
  # The folder that holds runsc on the nodes. It is mounted only for memory sleep and for node.detection.gvisor.
  # +type=absolutePath
  runscDir: /usr/local/bin
  # The folder in which runsc keeps the state of containerd's sandboxes.
  # +type=absolutePath
  runscRoot: /run/containerd/runsc/k8s.io
  # The nodes' folder for the runsc wrapper and for snapshots. It must be on a disk that allows programs.
  # +type=absolutePath
  stateDir: /var/lib/paddock
  detection:
    # Watch what happens inside gVisor sandboxes, which Falco cannot see. It needs runscDir and runscRoot.
    gvisor: false
    # Changes and additions to the rules of that watch: see docs/detection.md.
    # +type=rules
    rules: []
    # Take Falco's HTTP output, from falco.namespace, at the Service paddock-node-falco.
    falcoHTTP: false
    # The nodes' path of the gRPC socket of Falco 0.43 or earlier, such as /run/falco/falco.sock. Empty is off.
    # +type=optionalSocket
    falcoSocket: ""
  snapshots:
    # The most memory and files that one snapshot may hold. A larger sandbox keeps running.
    # +type=memory
    maxSize: 8Gi
    # A namespace whose snapshots take this much of a node's disk can save no more there.
    # +type=memory
    maxPerNamespace: 32Gi
    # How much of that disk snapshots must leave free. Keep it above the kubelet's eviction threshold.
    # +type=percent
    minFreePercent: 20
    store:
      # An S3-compatible store that gets a copy of each snapshot, such as https://s3.eu-west-1.amazonaws.com. Empty keeps them on the nodes only.
      # +type=optionalURL
      endpoint: ""
      # The bucket, which must exist.
      # +type=optionalName
      bucket: ""
      # What the objects' names start with.
      # +type=name
      prefix: paddock
      # The bucket's region, if the store needs one.
      # +type=optionalName
      region: ""
      # A Secret in the release's namespace with encryptionKeys and, as needed, accessKey, secretKey, sessionToken and ca.crt.
      # +type=optionalName
      secretName: ""
      # A role to take with the agent's service account token, for temporary credentials in place of the Secret's keys.
      # +type=optionalWord
      role: ""
      # Where to exchange that token. Empty means AWS.
      # +type=optionalURL
      stsEndpoint: ""
  # Requests and limits on each node. On a busy node, the CPU request decides how soon a quarantine stops a sandbox.
  # +type=resources
  resources:
    requests: {cpu: 250m, memory: 32Mi}
    limits: {memory: 1Gi}
  # Labels of the nodes to run on. They must cover every node that runs sandboxes.
  # +type=strings
  nodeSelector: {}
  # Taints to tolerate.
  # +type=tolerations
  tolerations: [{operator: Exists}]
  # Node and pod affinity. The default leaves out Fargate and virtual nodes, which run no DaemonSet's pod.
  # +type=affinity
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
  # Annotations of the pods.
  # +type=strings
  podAnnotations: {}

isolation:
  # Install the RuntimeClasses, the admission rules and, in Cilium mode, the cluster-wide denial of metadata addresses.
  enabled: true
  # Refuse unsafe templates, Sandboxes and claims when they are applied. The controller refuses them regardless.
  admission: true
  # The classes that the chart can create. To let sandboxes use one, also list it in global.runtime.allowed.
  runtimeClasses:
    gvisor:
      # Create the class. Turn this off where the cloud supplies it, as GKE does.
      create: true
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      # +type=optionalName
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      # +type=quantities
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      # +type=strings
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      # +type=tolerations
      tolerations: []
    kata-qemu:
      # Create the class. Leave this off if kata-deploy creates it.
      create: false
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      # +type=optionalName
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      # +type=quantities
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      # +type=strings
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      # +type=tolerations
      tolerations: []
    kata-qemu-runtime-rs:
      # Create the class. Leave this off if kata-deploy creates it.
      create: false
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      # +type=optionalName
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      # +type=quantities
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      # +type=strings
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      # +type=tolerations
      tolerations: []
    kata-clh:
      # Create the class. Leave this off if kata-deploy creates it.
      create: false
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      # +type=optionalName
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      # +type=quantities
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      # +type=strings
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      # +type=tolerations
      tolerations: []
    kata-qemu-nvidia-gpu:
      # Create the class. Leave this off if kata-deploy creates it.
      create: false
      # The runtime's name on the nodes. Empty keeps the one in runtimeclasses/.
      # +type=optionalName
      handler: ""
      # Resources to reserve beside each pod's own. Empty keeps those in runtimeclasses/.
      # +type=quantities
      overhead: {}
      # Labels of the nodes that have the runtime. Empty keeps those in runtimeclasses/.
      # +type=strings
      nodeSelector: {}
      # Taints that sandboxes of this class tolerate. Empty keeps those in runtimeclasses/.
      # +type=tolerations
      tolerations: []

httproute:
  # The router's host name on the Gateway. Empty takes every name of the listener.
  # +type=optionalHost
  hostname: ""
  # Have the gateway reach the router over TLS, by a BackendTLSPolicy. That needs Gateway API 1.4. Off, credentials cross
  # the pod network in the clear.
  backendTLS: true
  # Lift the gateway's limit on a request's time, in the route. GKE's gateway refuses a route with that field.
  timeouts: true
  # Add the policies by which GKE's gateway checks the router's health and lets requests last.
  gkePolicies: false
  parentRef:
    # The Gateway to attach an HTTPRoute to. Empty makes no route.
    # +type=optionalName
    name: ""
    # The Gateway's namespace. Empty means the release's.
    # +type=optionalName
    namespace: ""
    # One listener of the Gateway. Name the HTTPS one, since callers send credentials. Empty means all.
    # +type=optionalName
    sectionName: ""

monitoring:
  # Create a ServiceMonitor and its Services. It needs the Prometheus Operator.
  serviceMonitor: false
  # Create a PrometheusRule with alerts. It needs the Prometheus Operator.
  alerts: false
  # Create a ConfigMap with a dashboard, labelled for Grafana's sidecar.
  dashboard: false
  # Labels for these objects, such as the `release` that your Prometheus selects on.
  # +type=strings
  labels: {}

falco:
  # Create the ConfigMap paddock-falco-rules, for a Falco that you install.
  rules: false
  # Falco's namespace, which must exist. Empty means the release's.
  # +type=optionalName
  namespace: ""

starter:
  # Create a namespace with a Python template and a warm pool.
  enabled: true
  # That namespace. Uninstalling leaves it, because it may hold sandboxes and volumes.
  # +type=label
  namespace: agent-sandbox
  # The template's image. Any image works: the guest is injected. This one has pip, git, curl and a C compiler.
  # +type=image
  image: docker.io/library/python:3.13
  # How many sandboxes the pool keeps warm at least.
  replicas: 2
  # How many it may grow to while claims come quickly. With 0 it keeps to `replicas`.
  maxReplicas: 8
  # Let a first `helm install` add the template and pool as hooks, after their CRDs. Turn this off under Argo CD, which orders them itself.
  hooks: true

# The templates that E2B's SDKs ask for, in the starter's namespace. Each comes with a warm pool, once it has an image.
templates:
  base:
    # An image built from images/base. Without one, the SDKs get the starter's template in its place.
    # +type=optionalImage
    image: ""
    # How many sandboxes its pool keeps warm.
    replicas: 1
    # The memory limit of each.
    # +type=memory
    memory: 512Mi
  codeInterpreter:
    # An image built from images/code-interpreter, or any other that has ipykernel.
    # +type=optionalImage
    image: ""
    # How many sandboxes its pool keeps warm, each with a running kernel.
    replicas: 1
    # The memory limit of each.
    # +type=memory
    memory: 1Gi
  # Let both use sudo and write anywhere. This lowers the namespace's Pod Security to baseline. gVisor also needs its flag allow-suid.
  sudo: false
