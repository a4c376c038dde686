// Package marks remembers what has happened in this pod, for the guest that follows a restart of the container.
package marks

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Mark is the name of a file in the state folder.
type Mark string

const (
	// Delivered means that the wait for files has ended.
	Delivered Mark = "delivered"
	// Frozen means that the files may have been saved, so that any later write could be lost.
	Frozen Mark = "frozen"
)

// Folder is the state folder, or "" to remember nothing. It is saved with the user's files and so reaches other pods.
// That is why each mark names its pod.
type Folder string

// Has reports whether the mark was set in this pod.
func (f Folder) Has(mark Mark, podUID string) bool {
	if f == "" {
		return false
	}
	file, err := os.OpenFile(f.path(mark), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	text := make([]byte, len(podUID)+1)
	n, _ := io.ReadFull(file, text)
	return string(text[:n]) == podUID
}

// Set sets a mark.
func (f Folder) Set(mark Mark, podUID string) error {
	if f == "" || f.Has(mark, podUID) {
		return nil
	}
	if err := f.Clear(mark); err != nil {
		return err
	}
	return os.WriteFile(f.path(mark), []byte(podUID), 0o644)
}

// Clear removes a mark.
func (f Folder) Clear(mark Mark) error {
	if f == "" {
		return nil
	}
	if err := os.Remove(f.path(mark)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f Folder) path(mark Mark) string { return filepath.Join(string(f), string(mark)) }
