package sleep

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// usage keeps running totals of the snapshots on this node's disk, so that no save or scrape has to look at them all.
type usage struct {
	mu                    sync.Mutex
	folders               map[string]folderUsage // by the snapshot's UID
	byNamespace           map[string]int64
	diskBytes, plainBytes int64
}

type folderUsage struct {
	namespace             string
	diskBytes, plainBytes int64
	// fetched is when a pod last got the files.
	fetched time.Time
}

// measure updates the totals for one snapshot's folder. Call it after every change to the folder, including its
// removal.
func (u *usage) measure(folder string) {
	// The disk is read under the lock, so that an older reading never replaces a newer one.
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.folders == nil {
		u.folders, u.byNamespace = map[string]folderUsage{}, map[string]int64{}
	}
	uid := filepath.Base(folder)
	manifest, _, _ := snapshotdir.Read(folder) // A folder without one counts for no namespace.
	was := u.folders[uid]
	is := folderUsage{namespace: manifest.Namespace, diskBytes: diskBytesOf(folder), plainBytes: manifest.Size(), fetched: was.fetched}
	u.diskBytes += is.diskBytes - was.diskBytes
	u.plainBytes += is.plainBytes - was.plainBytes
	u.byNamespace[was.namespace] -= was.diskBytes
	u.byNamespace[is.namespace] += is.diskBytes
	if u.folders[uid] = is; is.diskBytes == 0 {
		delete(u.folders, uid)
	}
	if u.byNamespace[was.namespace] == 0 {
		delete(u.byNamespace, was.namespace)
	}
}

func (u *usage) noteFetched(uid string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if folder, known := u.folders[uid]; known {
		folder.fetched = time.Now()
		u.folders[uid] = folder
	}
}

func (u *usage) lastFetched(uid string) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.folders[uid].fetched
}

func (u *usage) ofNamespace(namespace string) int64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.byNamespace[namespace]
}

func (u *usage) totals() (diskBytes, plainBytes int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.diskBytes, u.plainBytes
}

// diskBytesOf counts whole blocks, and the folder's own, as du does.
func diskBytesOf(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir)
	paths := []string{dir}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil {
			// Some file systems report no blocks for data that they have yet to write.
			bytes += max(info.Sys().(*syscall.Stat_t).Blocks*512, info.Size())
		}
	}
	return bytes
}
