package guestwire

// The guest serves the calls below on a port of their own, over TLS. It accepts only a client certificate from the
// authority in EnvAuthority: that of its own node for any call, and the controller's for ActivityPath. Its own
// certificate is self-signed and has the pod's UID as its common name. Every success is 200.
const (
	// SavePort is above the range from which Linux gives out ports, so that no user's program wants it.
	SavePort = 61998

	// ActivityPath answers a GET with an Activity.
	ActivityPath = "/paddock/v1/activity"
	// FreezePath takes a POST. Until ThawPath, every other process is stopped and nothing more passes on Port,
	// so no caller is told of a write that the folders lack. Both calls can be repeated.
	FreezePath = "/paddock/v1/freeze"
	ThawPath   = "/paddock/v1/thaw"
	// KeptPath sends (GET) or replaces (PUT) the kept folder that KeyParam names, as an archive of package
	// foldertar. A PUT is taken only while the guest waits for its files; a key that the pod lacks gets 404.
	KeptPath = "/paddock/v1/kept"
	KeyParam = "key"
	// StartPath takes a POST, which ends the wait for files. It answers once Port is served, and can be repeated.
	StartPath = "/paddock/v1/start"
	// StopPath takes a POST, and stands for the SIGTERM that the guest ignores. A frozen guest exits at once.
	StopPath = "/paddock/v1/stop"
)

// Variables that the controller gives a guest which keeps folders, beside the pod's UID.
const (
	// EnvAuthority is the certificate, in PEM, of the authority that names the nodes and the controller.
	EnvAuthority = "PADDOCK_AUTHORITY"
	// EnvNode is the name of the pod's node.
	EnvNode = "PADDOCK_NODE"
)

// ControllerName is the common name of the controller's certificate. No node can have this name.
const ControllerName = "paddock:controller"

// Activity is what a sandbox is doing apart from requests. The guest also serves it on Port.
type Activity struct {
	// Processes counts all but the guest itself, and Commands has the program names of the first few.
	Processes int      `json:"processes"`
	Commands  []string `json:"commands,omitempty"`
	// Busy means that they used more than a tenth of a processor while the guest watched, for half a second.
	Busy bool `json:"busy,omitempty"`
}
