// Package cache stores what the lab builds in a directory outside the checkout, which concurrent runs can share safely.
package cache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Dir is the cache's root: PADDOCK_CACHE, or paddock in the user's cache directory.
func Dir() (string, error) {
	if dir := os.Getenv("PADDOCK_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set PADDOCK_CACHE to a directory", err)
	}
	return filepath.Join(dir, "paddock"), nil
}

// Key returns a short hash of everything that a cache entry is made from, for use in its name.
func Key(inputs ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", inputs)))
}

// Filled reports whether a Fill of dir ran to its end.
func Filled(dir string) bool {
	_, err := os.Stat(marker(dir))
	return err == nil
}

// Fill calls fill to create dir, unless an earlier call has completed. It first deletes whatever an interrupted call
// left. The directory is filled in place, not renamed, because some programs record where they were installed.
func Fill(dir string, fill func() error) error {
	if Filled(dir) {
		return nil
	}
	unlock, err := Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	if Filled(dir) {
		return nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	return os.WriteFile(marker(dir), nil, 0o644)
}

// Lock takes an exclusive lock on dir, and waits if another run holds it.
func Lock(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(dir+".lock", os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		run.Progress("waiting for another run to finish with %s", dir)
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return func() { file.Close() }, nil
}

func marker(dir string) string { return filepath.Join(dir, ".complete") }
