// Package unkept finds changed files that a save would miss, because they are outside the folders that are kept.
package unkept

import (
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/files/mountpoints"
)

// remade names the cache and log folders that tools recreate by themselves, so losing them does no harm.
var remade = []string{"__pycache__", ".cache", "_cacache", "_logs"}

// File returns a file on root's own mount, outside the kept folders, that has changed since a time. It returns "" if
// there is none.
func File(root string, kept []string, since time.Time) (found string) {
	var disk unix.Statfs_t
	if unix.Statfs(root, &disk) == nil && disk.Flags&1 != 0 { // ST_RDONLY
		return ""
	}
	mounts, _ := mountpoints.Below(root)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		inside, _ := filepath.Rel(root, path)
		var stat unix.Stat_t
		switch {
		case err != nil:
			return nil //nolint:nilerr // Commands cannot have written where the guest may not look.
		case entry.IsDir() && (mounts[inside] || slices.Contains(kept, path) || slices.Contains(remade, entry.Name())):
			return fs.SkipDir
		case entry.Type().IsRegular() && !mounts[inside] && unix.Lstat(path, &stat) == nil && time.Unix(stat.Ctim.Unix()).After(since):
			found = path
			return fs.SkipAll
		}
		return nil
	})
	return found
}
