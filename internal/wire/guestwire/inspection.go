package guestwire

// Inspection is the output of `paddock-guest inspect`.
type Inspection struct {
	// Version is the content of /proc/version.
	Version string `json:"version"`
	BootID  string `json:"bootID"`
	// Token says whether a service account's token can be read.
	Token   bool `json:"token"`
	Seccomp bool `json:"seccomp"`
	// Reached says, for each address asked about, whether it took a connection.
	Reached []bool `json:"reached"`
}

// TakenMemory is how many bytes `paddock-guest take-memory` fills before it exits with 0.
const TakenMemory = 384 << 20
