package guestwire

// What the router and the guest agree on for E2B's API.
const (
	// EnvdVersion is the version of E2B's envd whose API the guest implements. E2B's SDKs use it to decide which
	// features to enable.
	EnvdVersion = "0.6.4"
	// HeaderUser names the user that an envd call is for. E2B's SDKs send it as Basic auth, which the router does not
	// pass on.
	HeaderUser = "X-Paddock-User"

	// VariablesPath takes a PUT of a JSON object, and adds its entries to the environment of every later command.
	VariablesPath = "/paddock/v1/variables"
	// MaxVariables and MaxVariableBytes bound all of a sandbox's variables together.
	MaxVariables, MaxVariableBytes = 1024, 256 << 10

	// EnvWarmKernel, in a container's environment, names the language whose kernel the guest starts before it is ready.
	EnvWarmKernel = "PADDOCK_WARM_KERNEL"

	// UsagePath answers with a Usage.
	UsagePath = "/paddock/v1/usage"
)

// Usage is what a sandbox uses at one moment. Sizes are in bytes.
type Usage struct {
	// CPUCores is how many processors' worth of time its processes were using.
	CPUCores    float64 `json:"cpuCores"`
	MemoryUsed  int64   `json:"memoryUsed"`
	MemoryCache int64   `json:"memoryCache"`
	MemoryLimit int64   `json:"memoryLimit"`
	DiskUsed    int64   `json:"diskUsed"`
	DiskLimit   int64   `json:"diskLimit"`
}
