package memguard

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// takenRAM is all the memory that is not free, or 0 if that is unknown.
func takenRAM() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return int64(info.Totalram-info.Freeram) * int64(info.Unit)
}

// inMemory reports whether an absolute path, which need not exist yet, is on tmpfs.
func inMemory(path string) bool {
	var system unix.Statfs_t
	for unix.Statfs(path, &system) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	return system.Type == unix.TMPFS_MAGIC
}
