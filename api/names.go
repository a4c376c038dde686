// Package api holds the label, annotation, condition and reason names that
// Paddock's parts and their clients share. The kinds are in its subpackages.
package api

// Key prefixes that only the controller may set on a sandbox's pod.
const (
	UpstreamPrefix = "agents.x-k8s.io/"
	PaddockPrefix  = "paddock.dev/"
)

// Labels defined by agent-sandbox. A hash is 32-bit FNV-1a in 8 hex digits. Hashes can collide, so Paddock sets them
// for other tools and never identifies an object by one.
const (
	LabelNameHash     = UpstreamPrefix + "sandbox-name-hash"
	LabelSandboxUID   = UpstreamPrefix + "sandbox-uid"
	LabelPoolHash     = UpstreamPrefix + "warm-pool-sandbox"
	LabelTemplateHash = UpstreamPrefix + "sandbox-template-ref-hash"
	LabelLaunchType   = UpstreamPrefix + "launch-type"
	LabelClaimUID     = UpstreamPrefix + "claim-uid"
	LabelCreatedBy    = UpstreamPrefix + "created-by"
	// LabelAdoptable set to "true" lets a Sandbox take over an unowned pod,
	// Service or volume that has the name it needs.
	LabelAdoptable = UpstreamPrefix + "adoptable"
)

// Values of LabelLaunchType.
const (
	LaunchWarm = "warm"
	LaunchCold = "cold"
)

// Annotations defined by agent-sandbox.
const (
	AnnotationPodName       = UpstreamPrefix + "pod-name"
	AnnotationTemplate      = UpstreamPrefix + "sandbox-template-ref"
	AnnotationSandboxName   = UpstreamPrefix + "sandbox-name"
	AnnotationClaimName     = UpstreamPrefix + "claim-name"
	AnnotationFirstObserved = UpstreamPrefix + "controller-first-observed-at"
)

// Paddock's own labels and annotations.
const (
	// LabelSandbox is "true" on every pod, Service and volume of a Sandbox.
	LabelSandbox = PaddockPrefix + "sandbox"
	// LabelFence on a sandbox's pod names the network rules that apply to it.
	LabelFence = PaddockPrefix + "fence"
	// LabelWaiting is "true" on an empty pod that waits for a wake or a fork.
	LabelWaiting = PaddockPrefix + "waiting"
	// LabelComponent names the Paddock component, such as the router, that an object belongs to. Sandboxes are not
	// allowed to have this label.
	LabelComponent = PaddockPrefix + "component"
	// LabelTenant on a tenant's namespace and objects is the tenant's name.
	LabelTenant = PaddockPrefix + "tenant"

	// AnnotationGuest set to GuestInject on a template or Sandbox makes
	// Paddock's guest PID 1 of the first container.
	AnnotationGuest = PaddockPrefix + "guest"
	GuestInject     = "inject"
	// AnnotationGuestPort on a pod is the port that its guest listens on. A guest whose pod lacks it listens on 8888.
	AnnotationGuestPort = PaddockPrefix + "guest-port"
	// AnnotationEntrypoint set to EntrypointSkip confirms that the image's entrypoint is not meant to run. It is for a
	// template or Sandbox that has the guest and no command. Without it, an admission policy warns that the entrypoint
	// will not run.
	AnnotationEntrypoint = PaddockPrefix + "entrypoint"
	EntrypointSkip       = "skip"
	// AnnotationPolicy on a template or Sandbox names its SandboxPolicy.
	AnnotationPolicy = PaddockPrefix + "policy"
	// AnnotationBoundPolicy on a claimed Sandbox names the SandboxPolicy that its template had when the claim was
	// bound.
	AnnotationBoundPolicy = PaddockPrefix + "bound-policy"
	// AnnotationNetwork on a claim or Sandbox asks for hosts that its policy offers on request, or denies hosts that
	// its policy allows: {"allow": ["example.com"], "deny": ["*"]}. The controller copies the annotation from a claim
	// to its Sandbox.
	AnnotationNetwork = PaddockPrefix + "network"
	// AnnotationMaxReplicas on a SandboxWarmPool lets it grow with demand, from its replicas up to this many.
	AnnotationMaxReplicas = PaddockPrefix + "max-replicas"
	// AnnotationAliasOf on an alias names the real Sandbox. An alias is a Sandbox with no pod that has a claim's name,
	// because early agent-sandbox SDKs wait for a Sandbox of that name.
	AnnotationAliasOf = PaddockPrefix + "alias-of"
)

// Labels that an operator sets to "true" on a namespace.
const (
	// LabelRouterPortForward admits callers on the router's loopback.
	LabelRouterPortForward = PaddockPrefix + "router-port-forward"
	// LabelRouterPodIdentity identifies callers by their source address.
	LabelRouterPodIdentity = PaddockPrefix + "router-pod-identity"
	// LabelRouterTrustedGateway admits the release's trusted gateways.
	LabelRouterTrustedGateway = PaddockPrefix + "router-trusted-gateway"
	// LabelAllowPrivileged permits privileged containers and extra capabilities, on gVisor or Kata.
	LabelAllowPrivileged = PaddockPrefix + "allow-privileged"
	// LabelAllowUnmanaged permits templates with networkPolicyManagement: Unmanaged.
	LabelAllowUnmanaged = PaddockPrefix + "allow-unmanaged-network"
)

// Labels and annotations that the gVisor installer sets on a Node.
const (
	// LabelGVisor is "true" once a test pod has run on the gVisor that the installer put on the node.
	LabelGVisor = PaddockPrefix + "gvisor"
	// LabelInstaller holds one of the states below. It is set when the installer first handles a node, and stays until
	// the installer has removed everything that it put there.
	LabelInstaller = PaddockPrefix + "installer"
	// AnnotationInstaller says why the installer has failed, or what it is waiting for.
	AnnotationInstaller = PaddockPrefix + "installer-message"
)

// Values of LabelInstaller.
const (
	InstallerInstalling = "installing"
	InstallerProving    = "proving"
	InstallerReady      = "ready"
	InstallerFailed     = "failed"
	InstallerRemoving   = "removing"
)
