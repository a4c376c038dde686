package sleep

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Limits keep snapshots from filling the node's disk.
type Limits struct {
	// MaxBytes limits the size of one snapshot. A namespace whose snapshots take NamespaceBytes on this node can save
	// no more.
	MaxBytes, NamespaceBytes int64
	// MinFreePercent is how much of the disk a snapshot must leave.
	MinFreePercent int
}

// lastResort returns looser limits for a snapshot whose pod or node is going away, where a refusal would lose the
// files. By default they leave 16% of the disk free, because below 15% the kubelet evicts pods without a save.
func (l Limits) lastResort() Limits {
	return Limits{MaxBytes: l.MaxBytes, MinFreePercent: l.MinFreePercent * 4 / 5}
}

// check says which limit the files in dir are past, if any.
func (l Limits) check(dir string) error {
	if sizeOf(dir) > l.MaxBytes {
		return fmt.Errorf("what it holds is over the limit of %s (node.snapshots.maxSize)",
			resource.NewQuantity(l.MaxBytes, resource.BinarySI))
	}
	return l.checkRoom(dir, 0)
}

// checkRoom fails if dir's disk cannot take that many more bytes.
func (l Limits) checkRoom(dir string, bytes int64) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err == nil &&
		disk.Bavail*100 < disk.Blocks*uint64(l.MinFreePercent)+uint64(bytes/disk.Bsize)*100 {
		return fmt.Errorf("less than %d%% of the node's disk would be free (node.snapshots.minFreePercent)", l.MinFreePercent)
	}
	return nil
}

// checkShare stops one namespace from filling the disk that all of them need. used is the size of its snapshots on this
// node.
func (l Limits) checkShare(used int64) error {
	if limit := l.NamespaceBytes; limit > 0 && used >= limit {
		return fmt.Errorf("the namespace's snapshots already take the %s that it may have on one node (node.snapshots.maxPerNamespace); delete some",
			resource.NewQuantity(limit, resource.BinarySI))
	}
	return nil
}

// enforce runs write, and fails if dir exceeds a limit. A checkpoint cannot be interrupted without killing the sandbox,
// so once it is over the limit its files are truncated repeatedly until it finishes.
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

// checkInterval is how many bytes of an archive are written between two looks at the limits.
const checkInterval = 4 << 20

// limitedWriter writes one of the files in dir, and fails soon after dir has passed a limit.
type limitedWriter struct {
	w         io.Writer
	dir       string
	limits    Limits
	unchecked int
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.unchecked += len(p); w.unchecked >= checkInterval {
		w.unchecked = 0
		if err := w.limits.check(w.dir); err != nil {
			return 0, err
		}
	}
	return w.w.Write(p)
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
