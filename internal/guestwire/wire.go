// Package guestwire is the protocol between the SDK and the guest.
//
// A sandbox can outlive the release that started it, so both ends skip frame
// kinds and JSON fields that they don't know. A feature that must not be
// skipped gets a route of its own.
package guestwire

const (
	// Port is where the guest listens unless told otherwise.
	Port = 8888

	// ExecPath is a WebSocket that runs one command. See Kind for its frames.
	ExecPath = "/paddock/v1/exec"

	// FilePath reads (GET) or replaces (PUT) the file that the query parameter
	// FileParam names. In a query, no proxy on the way will tidy the name.
	FilePath  = "/paddock/v1/file"
	FileParam = "path"
)

// Error is the body of every HTTP refusal from the guest.
type Error struct {
	Message string `json:"message"`
}

// Start describes the command to run.
type Start struct {
	Args []string `json:"args"`
	// Env holds NAME=value entries, laid over the guest's environment.
	Env []string `json:"env,omitempty"`
	// Dir is absolute, or relative to the work folder.
	Dir string `json:"dir,omitempty"`
	// TimeoutMillis is the longest the command may run; zero means no limit.
	TimeoutMillis int64 `json:"timeoutMillis,omitempty"`
	// Stdin says that Stdin frames follow. Otherwise the command reads /dev/null.
	Stdin bool `json:"stdin,omitempty"`
}

// Exit says how a command ended.
type Exit struct {
	// Code follows the shell: 128+N after signal N, and the Code constants.
	Code     int  `json:"code"`
	Signal   int  `json:"signal,omitempty"`
	TimedOut bool `json:"timedOut,omitempty"`
	// Error is set if the command never started.
	Error string `json:"error,omitempty"`
}

// Exit codes that the guest itself chooses.
const (
	CodeTimedOut  = 124
	CodeCannotRun = 126
	CodeNotFound  = 127
)
