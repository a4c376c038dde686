package guestwire

// The guest serves the calls below on a port of their own, over TLS. It accepts only a client certificate from the
// authority in EnvAuthority: that of its own node for any call, and the controller's for ActivityPath. Its own
// certificate is self-signed and has the pod's UID as its common name. Every success is 200.
const (
	// SavePort is above Linux's range of ephemeral ports, so that it does not clash with a user's programs.
	SavePort = 61998

	// ActivityPath answers a GET with an Activity.
	ActivityPath = "/paddock/v1/activity"
	// ProcessesOnlyParam leaves UnkeptFile out of that answer, because finding one can take a walk through the whole
	// image.
	ProcessesOnlyParam = "processesOnly"
	// FreezePath takes a POST. Until a POST to ThawPath, every process that the guest started is stopped, and Port
	// serves only probes. So no caller is told that a write succeeded when the saved folders lack it. Both calls are
	// idempotent. A freeze survives a restart of the container, but not a restore of the sandbox's memory into another
	// pod.
	FreezePath = "/paddock/v1/freeze"
	ThawPath   = "/paddock/v1/thaw"
	// KeptPath sends (GET) or replaces (PUT) the kept folder that KeyParam names, as an archive of package foldertar. A
	// kept folder is one whose files are saved when the sandbox stops. A GET is accepted only while the guest is
	// frozen, and a PUT only while it waits for its files; otherwise they get 409. An unknown key gets 404.
	KeptPath = "/paddock/v1/kept"
	KeyParam = "key"
	// SubPathParam names a folder inside the kept one that the container also mounts separately, as a subPath. Such a
	// folder must be filled in place, or the mount would no longer show it. A PUT may repeat the parameter. The guest
	// expands $(NAME) in it, as the kubelet did.
	SubPathParam = "subPath"
	// TrailerError follows an archive that the guest could not finish, and has the cause as a quoted Go string.
	TrailerError = "X-Paddock-Error"
	// LastChanceParam, on a freeze or a GET of KeptPath, says that the pod will be deleted whether or not the save
	// succeeds. The call then succeeds even if a process does not stop or a file cannot be read.
	LastChanceParam = "lastChance"
	// TrailerSkipped follows an archive that lacks such files, and describes them as a quoted Go string.
	TrailerSkipped = "X-Paddock-Skipped"
	// StartPath takes a POST, which ends the wait for files. It answers once Port is served, and can be repeated.
	StartPath = "/paddock/v1/start"
	// StopPath takes a POST, which tells the guest to exit. It replaces SIGTERM, which the guest ignores. A frozen
	// guest exits at once.
	StopPath = "/paddock/v1/stop"
)

// Environment variables that the controller sets for a guest that keeps folders, in addition to the pod's UID.
const (
	// EnvAuthority is the certificate, in PEM, of the CA that signs the client certificates of the nodes and the
	// controller.
	EnvAuthority = "PADDOCK_AUTHORITY"
	// EnvNode is the name of the pod's node.
	EnvNode = "PADDOCK_NODE"
)

// HeaderNotRun marks the 503 for a request that came to Port while the guest was frozen, and was held until it
// stopped. None of the request was carried out, so it is safe to send again.
const HeaderNotRun = "X-Paddock-Not-Run"

// ControllerName is the common name of the controller's certificate. No node can have this name.
const ControllerName = "paddock:controller"

// Activity is what a sandbox is doing apart from requests. The guest also serves it on Port.
type Activity struct {
	// Processes counts all processes except the guest itself, and Commands has the program names of the first few.
	Processes int      `json:"processes"`
	Commands  []string `json:"commands,omitempty"`
	// Busy means that they used more than a tenth of a processor while the guest watched, for half a second.
	Busy bool `json:"busy,omitempty"`
	// Execs has the program names of the first few processes that were started through the container runtime, as by
	// `kubectl exec`, or that descend from such a process. gVisor kills those when it restores the memory. It is empty
	// on other runtimes.
	Execs []string `json:"execs,omitempty"`
	// UnkeptFile is one of the files that have been written outside the kept folders and the volumes, if any has.
	UnkeptFile string `json:"unkeptFile,omitempty"`
}
