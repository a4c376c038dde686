// Package guestwire is the protocol between the SDK and the guest.
//
// A sandbox can outlive the release that started it, so both ends skip frame
// kinds and JSON fields that they don't know. A feature that must not be
// skipped gets a route of its own.
package guestwire

import "time"

const (
	// Port is where the guest listens. It is above Linux's range of ephemeral ports, so that it does not clash with a
	// user's programs.
	Port = 61997

	// ExecPath is a WebSocket that runs one command. See Kind for its frames.
	ExecPath = "/paddock/v1/exec"

	// FilePath reads (GET) or replaces (PUT) the file that the query parameter FileParam names. The name is in the
	// query because a proxy might normalise it if it were in the URL's path.
	FilePath  = "/paddock/v1/file"
	FileParam = "path"
	// ExecutableParam, on a PUT of a file, makes the file executable.
	ExecutableParam = "executable"
	// FolderPath sends (GET) or takes (PUT) the folder that FileParam names, as a tar archive.
	FolderPath = "/paddock/v1/folder"
	// ListPath answers with the FileInfos of the folder that FileParam names.
	ListPath = "/paddock/v1/list"

	// TerminalPath is ExecPath for a Start that has a Terminal.
	TerminalPath = "/paddock/v1/terminal"

	// ProcessesPath lists the Records of background processes (GET), or takes a Start and runs it under the name in
	// IDParam (POST).
	ProcessesPath = "/paddock/v1/processes"
	// AsUserSuffix is appended to ExecPath, TerminalPath or ProcessesPath for a Start that has a User. A guest that
	// does not know that field then refuses the call, instead of running the command as the wrong user.
	AsUserSuffix = "/as-user"
	// OutputPath is a WebSocket with the output of the process IDParam, from the byte in OffsetParam, and then its
	// KindExit.
	OutputPath = "/paddock/v1/output"
	// SignalPath takes a POST, and sends the signal in SignalParam to the group of the process IDParam.
	SignalPath                        = "/paddock/v1/signal"
	IDParam, OffsetParam, SignalParam = "id", "offset", "signal"
	// PIDParam can replace IDParam on OutputPath and SignalPath. It selects any running command, including one in the
	// foreground.
	PIDParam = "pid"

	// TunnelPath is a WebSocket to the TCP port in PortParam, on the sandbox's loopback. See Conn.Splice.
	TunnelPath = "/paddock/v1/tunnel"
	PortParam  = "port"

	// Connected is the guest's whole answer to an HTTP CONNECT, once it has reached that port on the sandbox's
	// loopback.
	Connected = "HTTP/1.1 200 OK\r\n\r\n"

	// HistoryPath answers with a Record of each recent command.
	HistoryPath = "/paddock/v1/history"

	// NoSuchCall starts the message with which any release of the guest refuses a route that it lacks.
	NoSuchCall = "the guest has no call"
)

// Headers that the router adds for the sandbox. No caller can set them.
const (
	// HeaderCaller is the caller's Kubernetes user name, percent-encoded where needed.
	HeaderCaller = "X-Paddock-Caller"
	// HeaderCallerVia says how the caller was authenticated.
	HeaderCallerVia = HeaderCaller + "-Via"
)

// MaxEntries limits the entries in a folder listing, and MaxRecords limits the Records in a list of commands.
const (
	MaxEntries = 100_000
	MaxRecords = 1000
)

// Error is the body of every HTTP refusal from the guest.
type Error struct {
	Message string `json:"message"`
}

// Start describes the command to run.
type Start struct {
	Args []string `json:"args"`
	// Env holds NAME=value entries, which add to or override the guest's environment.
	Env []string `json:"env,omitempty"`
	// Dir is absolute, or relative to the work folder.
	Dir string `json:"dir,omitempty"`
	// User is the name or number of the user to run it as. Only a guest that runs as root can change users.
	User string `json:"user,omitempty"`
	// TimeoutMillis is the longest the command may run; zero means no limit.
	TimeoutMillis int64 `json:"timeoutMillis,omitempty"`
	// Stdin says that Stdin frames follow. Otherwise the command reads /dev/null.
	Stdin bool `json:"stdin,omitempty"`
	// Terminal, if set, runs the command in a pseudo-terminal of this size, which serves as stdin, stdout and stderr.
	Terminal *Size `json:"terminal,omitempty"`
}

// Size is the size of a terminal.
type Size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Record is a command that was started.
type Record struct {
	// ID is set for a background process.
	ID string `json:"id,omitempty"`
	// PID is set for a background process that has started.
	PID int `json:"pid,omitempty"`
	// Args are the command's arguments, truncated if they are long.
	Args    []string  `json:"args"`
	Caller  string    `json:"caller,omitempty"`
	Started time.Time `json:"started"`
	// Exit is nil while it runs.
	Exit *Exit `json:"exit,omitempty"`
}

// FileInfo is an entry of a folder, in agent-sandbox's form.
type FileInfo struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Type is "file" or "directory".
	Type string `json:"type"`
	// ModTime is in seconds since 1970.
	ModTime float64 `json:"mod_time"`
}

// Exit says how a command ended.
type Exit struct {
	// Code follows the shell: 128+N after signal N, and the Code constants.
	Code     int  `json:"code"`
	Signal   int  `json:"signal,omitempty"`
	TimedOut bool `json:"timedOut,omitempty"`
	// Error is set if the command never started.
	Error string `json:"error,omitempty"`
	// Reason is set if the guest killed the command, or a process that it started, to keep the sandbox within a limit.
	// Message then says so in plain words, with the limit and the fix. It is also set, with the command's own Code, if
	// the command passed a disk limit too quickly to be stopped. In the history, a Message with no Reason explains a
	// command that ended with an earlier container.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// The values of Exit.Reason. Their messages contain "out of memory" and "out of disk".
const (
	ReasonOutOfMemory = "OutOfMemory"
	ReasonOutOfDisk   = "OutOfDisk"
)

// Exit codes that the guest itself chooses.
const (
	CodeTimedOut  = 124
	CodeCannotRun = 126
	CodeNotFound  = 127
	CodeKilled    = 137
)
