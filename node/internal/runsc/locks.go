package runsc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// lockAge is how old a lock file must be before it is removed. runsc creates the file a moment before it locks it.
const lockAge = 30 * time.Second

// RemoveStaleLocks removes the lock files of containers that are gone. runsc leaves one behind when a command, such as
// the shim's request for statistics, runs while the container is deleted. Every runsc command lists this folder, so
// they would slow a node on which many sandboxes come and go.
// The mark that SetPaused leaves after a failure is removed in the same way, once its sandbox is gone.
func (r *Runtime) RemoveStaleLocks() error {
	locks, err := filepath.Glob(filepath.Join(r.Root, "*_sandbox:*.lock"))
	marks, marksErr := filepath.Glob(filepath.Join(r.Root, "*_sandbox:*"+markExtension))
	errs := []error{err, marksErr}
	for _, lock := range append(locks, marks...) {
		if err := removeIfStale(lock); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func removeIfStale(lock string) error {
	stateIsGone := func() bool {
		_, err := os.Stat(strings.TrimSuffix(lock, filepath.Ext(lock)) + ".state")
		return errors.Is(err, fs.ErrNotExist)
	}
	if !stateIsGone() {
		return nil
	}
	file, err := os.Open(lock)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || time.Since(info.ModTime()) < lockAge {
		return err
	}
	// While runsc creates a container, it holds the lock and has not yet written the state.
	if locked := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil; !locked || !stateIsGone() {
		return nil
	}
	return os.Remove(lock)
}
