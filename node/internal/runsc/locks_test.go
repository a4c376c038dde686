package runsc

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestOnlyTheLocksOfDeletedContainersAreRemoved(t *testing.T) {
	runtime := &Runtime{Root: t.TempDir()}
	create := func(name string, age time.Duration) *os.File {
		file, err := os.Create(filepath.Join(runtime.Root, name))
		if err = errors.Join(err, os.Chtimes(file.Name(), time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	create("deleted_sandbox:a.changing", time.Hour)
	create("deleted_sandbox:a.lock", time.Hour)
	create("new_sandbox:a.lock", 0)
	create("other.lock", time.Hour)
	create("running_sandbox:a.changing", time.Hour)
	create("running_sandbox:a.lock", time.Hour)
	create("running_sandbox:a.state", time.Hour)
	starting := create("starting_sandbox:a.lock", time.Hour)
	if err := errors.Join(syscall.Flock(int(starting.Fd()), syscall.LOCK_EX), runtime.RemoveStaleLocks()); err != nil {
		t.Fatal(err)
	}

	var left []string
	entries, err := os.ReadDir(runtime.Root)
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	want := []string{
		"new_sandbox:a.lock", "other.lock", "running_sandbox:a.changing", "running_sandbox:a.lock", "running_sandbox:a.state",
		"starting_sandbox:a.lock",
	}
	if err != nil || !slices.Equal(left, want) {
		t.Errorf("the folder has %q (%v), want %q", left, err, want)
	}
}
