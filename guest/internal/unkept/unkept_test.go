package unkept

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyNewFilesOutsideTheKeptFoldersAreFound(t *testing.T) {
	root := t.TempDir()
	write := func(name string) string {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			t.Fatal(err)
		}
		return path
	}
	kept, before := []string{filepath.Join(root, "work")}, time.Now().Add(-time.Hour)
	write("work/notes")
	write("usr/lib/__pycache__/os.pyc")
	if found := File(root, kept, before); found != "" {
		t.Errorf("found %s, which is kept or is made again", found)
	}
	installed := write("usr/lib/installed.py")
	// An installer may keep the time that a file has in its package.
	if err := os.Chtimes(installed, time.Unix(1, 0), time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	if found := File(root, kept, before); found != installed {
		t.Errorf("found %q, want %s", found, installed)
	}
	if found := File(root, kept, time.Now().Add(time.Hour)); found != "" {
		t.Errorf("found %s, which came with the image", found)
	}
}
