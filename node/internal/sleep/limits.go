package sleep

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Limits keep snapshots from filling the node's disk.
type Limits struct {
	MaxBytes int64
	// MinFreePercent is how much of the disk a snapshot must leave.
	MinFreePercent int
}

// check says which limit the files in dir are past, if any.
func (l Limits) check(dir string) error {
	if sizeOf(dir) > l.MaxBytes {
		return fmt.Errorf("its memory and files are over the limit of %s (node.snapshots.maxSize)", resource.NewQuantity(l.MaxBytes, resource.BinarySI))
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err == nil && disk.Bavail*100 < disk.Blocks*uint64(l.MinFreePercent) {
		return fmt.Errorf("less than %d%% of the node's disk is free (node.snapshots.minFreePercent)", l.MinFreePercent)
	}
	return nil
}

// enforce runs write, and fails if dir passes a limit. A checkpoint cannot be
// stopped without ending the sandbox, so what it writes after that is thrown away as it comes.
func (l Limits) enforce(dir string, write func() error) error {
	exceeded := l.check(dir)
	if exceeded != nil {
		return exceeded
	}
	written := make(chan error, 1)
	go func() { written <- write() }()
	for ticks := time.Tick(50 * time.Millisecond); ; {
		select {
		case err := <-written:
			return cmp.Or(exceeded, l.check(dir), err)
		case <-ticks:
			if exceeded = cmp.Or(exceeded, l.check(dir)); exceeded != nil {
				entries, _ := os.ReadDir(dir)
				for _, entry := range entries {
					_ = os.Truncate(filepath.Join(dir, entry.Name()), 0)
				}
			}
		}
	}
}

func sizeOf(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}
