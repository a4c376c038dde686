package egresswire

// The fence check. The guest asks CheckPort for CheckPath?pod=<its pod's UID>, and
// egress answers 204 once it maps the caller's address to that very pod. The fence
// holds if that works while CanaryPort cannot be reached.
const (
	CheckPath     = "/check"
	CheckPodParam = "pod"
	// HeaderReplica in the response is the IP address of the egress replica that sent it, and HeaderProcess is a random
	// ID of that process. The guest uses them to check that the same process was up throughout, so that it does not
	// mistake a canary that is down for one that is blocked.
	HeaderReplica = "Paddock-Replica"
	HeaderProcess = "Paddock-Process"
	// EnvPodUID gives the guest its pod's UID.
	EnvPodUID = "PADDOCK_POD_UID"
	// EnvFenceCheck is the IP address of egress's Service, in a pod that restores memory while the fence check is on. A
	// restored guest still has the flags of its first pod, so it reads the address from here.
	EnvFenceCheck = "PADDOCK_FENCE_CHECK"
	// ExitCheckFailed is the guest's exit code when the check does not pass. Its last output says why.
	ExitCheckFailed = 78
)
