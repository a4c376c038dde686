package memguard

import (
	"path/filepath"

	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
)

// Usage is the state of the sandbox's memory, as the guard counts it. Cache is the page cache, which is not in Used.
type Usage struct{ Used, Cache, Limit int64 }

// Measure reads the memory of a sandbox that has the given limit, or 0 for none.
func Measure(limit int64) (Usage, error) {
	read, _ := chooseMeter(limit)
	now, err := read()
	return Usage{Used: now.used, Cache: max(pageCache(limit)-now.inFiles, 0), Limit: now.limit}, err
}

// pageCache returns the size of the page cache, including files on tmpfs. It returns 0 if the sandbox's share cannot be
// separated from the machine's.
func pageCache(limit int64) int64 {
	if proctree.OnGVisor() {
		fields, _ := readFields(meminfo)
		return fields["Cached"]
	}
	if group, found := ownCgroup(limit); found {
		stat, _ := readFields(filepath.Join(group.dir, "memory.stat"))
		return max(stat["file"], stat["total_cache"]) // cgroup v2 calls it "file", and v1 "total_cache".
	}
	return 0
}
