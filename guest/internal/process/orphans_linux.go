package process

import "golang.org/x/sys/unix"

// adoptOrphans makes orphans our children even when we aren't PID 1, as in a
// pod that shares its process namespace. If it fails, the real PID 1 gets them.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}
