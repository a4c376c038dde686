// Package cache keeps what the lab builds outside the checkout, shared safely between runs.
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

// Key is a short name for everything an entry is made from.
func Key(inputs ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", inputs)))
}

// Filled reports whether a Fill of dir ran to its end.
func Filled(dir string) bool {
	_, err := os.Stat(marker(dir))
	return err == nil
}

// Fill has fill create dir, unless that is done already. What an interrupted run left is discarded.
// The directory is filled in place because some programs record where they were installed.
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

// Lock waits until no other run holds dir.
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
