package profiles

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw %s", what)
		}
	}
}

func TestRepairs(t *testing.T) {
	for name, damage := range map[string]func(path, elsewhere string) error{
		"deleted":  func(path, _ string) error { return os.Remove(path) },
		"edited":   func(path, _ string) error { return os.WriteFile(path, []byte("two"), 0o600) },
		"writable": func(path, _ string) error { return os.Chmod(path, 0o666) },
		"linked": func(path, elsewhere string) error {
			check(t, os.Remove(path))
			check(t, os.Symlink(elsewhere, filepath.Join(filepath.Dir(path), ".a.json.draft")))
			return os.Symlink(elsewhere, path)
		},
	} {
		t.Run(name, func(t *testing.T) {
			i := New(t.TempDir(), t.TempDir())
			path, elsewhere := filepath.Join(i.target, "a.json"), filepath.Join(i.target, "earlier.json")
			write(t, filepath.Join(i.source, "a.json"), "one")
			write(t, elsewhere, "kept")
			check(t, i.install())
			check(t, damage(path, elsewhere))
			check(t, i.install())
			info, err := os.Lstat(path)
			check(t, err)
			if read(path) != "one" || info.Mode() != mode || read(elsewhere) != "kept" {
				t.Errorf("the profile is %q with mode %v, and its neighbour %q", read(path), info.Mode(), read(elsewhere))
			}
		})
	}
}

func TestAReaderKeepsAWholeProfile(t *testing.T) {
	i := New(t.TempDir(), t.TempDir())
	write(t, filepath.Join(i.source, "a.json"), "old")
	check(t, i.install())
	reader, err := os.Open(filepath.Join(i.target, "a.json"))
	check(t, err)
	write(t, filepath.Join(i.source, "a.json"), "new")
	check(t, i.install())
	text, err := io.ReadAll(reader)
	check(t, err)
	check(t, reader.Close())
	if string(text) != "old" || read(reader.Name()) != "new" {
		t.Errorf("the open file has %q and the path %q", text, read(reader.Name()))
	}
}

func TestReadyOnlyWhileInstalled(t *testing.T) {
	i := New(t.TempDir(), filepath.Join(t.TempDir(), "paddock"))
	if i.Ready() == nil {
		t.Fatal("ready before it ran")
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { i.Run(ctx, time.Millisecond) })
	defer running.Wait()
	defer stop()
	blames := func(text string) func() bool {
		return func() bool { err := i.Ready(); return err != nil && strings.Contains(err.Error(), text) }
	}

	await(t, "the empty source blamed", blames("has no .json profiles"))
	write(t, filepath.Join(i.source, "a.json"), "one")
	await(t, "the missing target blamed", blames(i.target))
	check(t, os.Mkdir(i.target, 0o700))
	await(t, "readiness", func() bool { return i.Ready() == nil })
	write(t, filepath.Join(i.source, "a.json"), "two")
	await(t, "the change followed", func() bool { return read(filepath.Join(i.target, "a.json")) == "two" })
	check(t, os.Rename(i.target, i.target+".gone"))
	await(t, "readiness withdrawn", blames(i.target))
}
