// Package trace receives what a gVisor sandbox's kernel says of its processes. That kernel
// may have been taken over, so nothing in the stream is trusted, least of all whose it is.
package trace

import "net/netip"

// Kind is a kind of event.
type Kind string

// Values of Kind.
const (
	Exec    Kind = "exec"
	Open    Kind = "open"
	Connect Kind = "connect"
	Syscall Kind = "syscall"
	// Drop says that gVisor could not deliver some events.
	Drop Kind = "drop"
)

// Kinds lists every Kind.
var Kinds = []Kind{Exec, Open, Connect, Syscall, Drop}

// Event is an attempt, which need not have succeeded.
type Event struct {
	Kind     Kind
	PID, UID int64
	// Process is the name of the program, and CommandLine the start of its arguments, as far as they are known.
	Process, CommandLine string

	// Program, Args and StdinIsIPSocket describe an Exec.
	Program         string
	Args            []string
	StdinIsIPSocket bool

	// Path is what an Open names, made absolute, or the Unix socket of a Connect. Links are not followed.
	Path   string
	Writes bool
	Peer   netip.AddrPort

	// Call and CallArgs describe a Syscall.
	Call     string
	CallArgs [6]int64

	Dropped int64
}
