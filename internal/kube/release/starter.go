package release

// The chart's starter namespace and its pool.
const (
	StarterNamespace = "agent-sandbox"
	StarterPool      = "python-sandbox-pool"
)
