package proctree

import (
	"bytes"
	"os"
	"sync"
)

// LeadsContainer reports whether this is a container's first process. Its parent is then outside its namespace,
// even in a pod whose containers share one.
func LeadsContainer() bool { return os.Getppid() == 0 }

// OnGVisor tells gVisor from Linux by its meminfo, which has none of the kernel's own memory.
func OnGVisor() bool { return onGVisor() }

var onGVisor = sync.OnceValue(func() bool {
	text, _ := os.ReadFile("/proc/meminfo")
	return bytes.Contains(text, []byte("AnonPages:")) && !bytes.Contains(text, []byte("Slab:"))
})
