package proctree

import (
	"bytes"
	"os"
	"sync"
)

// LeadsContainer reports whether this is a container's first process. The parent of such a process is outside its PID
// namespace, and so has the PID 0, even in a pod whose containers share that namespace.
func LeadsContainer() bool { return os.Getppid() == 0 }

// OnGVisor reports whether the guest runs on gVisor. Unlike Linux's, gVisor's /proc/meminfo has no fields for the
// kernel's own memory, such as Slab.
func OnGVisor() bool { return onGVisor() }

var onGVisor = sync.OnceValue(func() bool {
	text, _ := os.ReadFile("/proc/meminfo")
	return bytes.Contains(text, []byte("AnonPages:")) && !bytes.Contains(text, []byte("Slab:"))
})
