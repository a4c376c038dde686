// Package marks records events in this pod as marker files, so that the guest still knows of them after its container
// restarts.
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
	// Delivered means that the guest has finished waiting for the node agent to restore its files.
	Delivered Mark = "delivered"
	// Frozen means that the sandbox was frozen for a save. Its files may already be saved, so any later write could be
	// lost.
	Frozen Mark = "frozen"
)

// Folder is the path of the state folder, or "" to record nothing. The folder is saved with the user's files and
// restored into other pods, so each mark holds the UID of the pod that set it.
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
