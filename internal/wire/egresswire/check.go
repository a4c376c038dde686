package egresswire

// The fence check. The guest asks CheckPort for CheckPath?pod=<its pod's UID>, and
// egress answers 204 once it maps the caller's address to that very pod. The fence
// holds if that works while CanaryPort cannot be reached.
const (
	CheckPath     = "/check"
	CheckPodParam = "pod"
	// HeaderReplica in the answer is the IP address of the replica that gave it, and
	// HeaderProcess is a text that no other process gives. With them the guest tells a
	// canary that is fenced off from one that is down.
	HeaderReplica = "Paddock-Replica"
	HeaderProcess = "Paddock-Process"
	// EnvPodUID gives the guest its pod's UID.
	EnvPodUID = "PADDOCK_POD_UID"
	// ExitCheckFailed is the guest's exit code when the check does not pass. Its last output says why.
	ExitCheckFailed = 78
)
