package guest

import (
	"github.com/paddock-sandbox/paddock/guest/internal/memguard"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// usage measures the sandbox as its guards do.
func (s *sandbox) usage() (guestwire.Usage, error) {
	usage := guestwire.Usage{CPUCores: proctree.CoresInUse()}
	usage.DiskUsed, usage.DiskLimit = s.disk.Load().Usage()
	memory, err := memguard.Measure(s.opts.memoryLimit)
	usage.MemoryUsed, usage.MemoryCache, usage.MemoryLimit = memory.Used, memory.Cache, memory.Limit
	return usage, err
}
