package guestwire

import "strings"

// Dialect is one of the APIs that the guest serves. They all share Port.
type Dialect int

// Native is Paddock's own API. Legacy is that of agent-sandbox's first runtime. Sandboxd is its second runtime, which
// uses REST for files and gRPC for everything else. Envd is the server in E2B's sandboxes, and Interpreter is E2B's
// code interpreter.
const (
	NoDialect Dialect = iota
	Native
	Legacy
	SandboxdREST
	SandboxdRPC
	Envd
	Interpreter
)

// InterpreterPrefix goes before the path of each call to the code interpreter. The router adds it, because the
// paths that E2B's SDKs send, such as /execute and /health, belong to other dialects.
const InterpreterPrefix = "/paddock/interpreter"

// DialectOf returns the dialect that a request belongs to, or NoDialect.
func DialectOf(method, path string) Dialect {
	under := func(prefix string) bool { return strings.HasPrefix(path+"/", prefix+"/") }
	switch {
	case under("/paddock/v1"):
		return Native
	case under(InterpreterPrefix):
		return Interpreter
	case method == "POST" && (path == "/execute" || path == "/upload"),
		method == "GET" && (under("/download") || under("/list") || under("/exists")):
		return Legacy
	case under("/v1/files"), path == "/v1/health", path == "/v1/metadata":
		return SandboxdREST
	case under("/process.v1.ProcessService"), under("/watcher.v1.FileWatcherService"):
		return SandboxdRPC
	case path == "/files", path == "/health", path == "/envs", under("/process.Process"), under("/filesystem.Filesystem"):
		return Envd
	default:
		return NoDialect
	}
}

// KnownPort returns the port that a dialect's clients ask the router for. The guest does not listen on it, so that it
// stays free for the user's own servers.
func (d Dialect) KnownPort() uint16 {
	return [...]uint16{Native: 8888, Legacy: 8888, SandboxdREST: 8080, SandboxdRPC: 9090, Envd: 49983, Interpreter: 49999}[d]
}
