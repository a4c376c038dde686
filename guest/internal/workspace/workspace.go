// Package workspace reads and writes files under the work folder. It refuses
// names that lead outside, by dots or by links.
package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

// Refusals that a caller can mend.
var (
	ErrOutside  = errors.New("the path leaves the work folder")
	ErrNotFile  = errors.New("not a regular file")
	ErrTooLarge = fmt.Errorf("the folder has over %d entries; list it with a command", guestwire.MaxEntries)
)

// Workspace is an open work folder. Its methods take names relative to it.
type Workspace struct {
	root *os.Root
	// errEscapes is the error that os.Root returns but doesn't export.
	errEscapes error
}

// Open opens dir, creating it if needed.
func Open(dir string) (*Workspace, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	_, escapes := root.Stat("..")
	return &Workspace{root: root, errEscapes: errors.Unwrap(escapes)}, nil
}

// Close releases the folder.
func (w *Workspace) Close() error { return w.root.Close() }

// Dir is the folder's absolute path.
func (w *Workspace) Dir() string { return w.root.Name() }

// Stat describes name, following links.
func (w *Workspace) Stat(name string) (fs.FileInfo, error) {
	name, err := w.resolve(name)
	if err != nil {
		return nil, err
	}
	info, err := w.root.Stat(name)
	return info, w.explain(err)
}

// OpenFile opens a regular file for reading.
func (w *Workspace) OpenFile(name string) (*os.File, fs.FileInfo, error) {
	name, err := w.resolve(name)
	if err != nil {
		return nil, nil, err
	}
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := w.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, w.explain(err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = ErrNotFile
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, w.explain(err)
	}
	return file, info, nil
}

// OpenFolder returns a folder as a root of its own. With create, it makes the folder and its parents first.
func (w *Workspace) OpenFolder(name string, create bool) (*os.Root, error) {
	name, err := w.resolve(name)
	if err != nil {
		return nil, err
	}
	if create {
		if err := w.root.MkdirAll(name, 0o755); err != nil {
			return nil, w.explain(err)
		}
	}
	// Opening a named pipe would wait for a writer.
	if info, err := w.root.Stat(name); err == nil && !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	root, err := w.root.OpenRoot(name)
	return root, w.explain(err)
}

// List describes a folder's entries in name order. A link is described by its
// target if that is inside the work folder.
func (w *Workspace) List(name string) ([]fs.FileInfo, error) {
	name, err := w.resolve(name)
	if err != nil {
		return nil, err
	}
	folder, err := w.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, w.explain(err)
	}
	defer folder.Close()
	names, err := folder.Readdirnames(guestwire.MaxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, w.explain(err)
	}
	if len(names) > guestwire.MaxEntries {
		return nil, ErrTooLarge
	}
	slices.Sort(names)
	infos := make([]fs.FileInfo, 0, len(names))
	for _, entry := range names {
		info, err := w.Stat(name + "/" + entry)
		if err != nil {
			info, err = w.root.Lstat(name + "/" + entry)
		}
		if err == nil { // Otherwise it has just been removed.
			infos = append(infos, renamed{info, entry})
		}
	}
	return infos, nil
}

// renamed keeps a link's own name on its target's description.
type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }

// Write replaces name with content, creating its parents. Readers see the old
// file or the whole new one, and a replaced file keeps its permissions.
// If it is executable, whoever may read it may run it.
func (w *Workspace) Write(name string, content io.Reader, executable bool) error {
	if strings.HasSuffix(name, "/") {
		return ErrNotFile
	}
	name, err := w.resolve(name)
	if err != nil {
		return err
	}
	old, err := w.root.Stat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return w.explain(err)
	}
	if old != nil && !old.Mode().IsRegular() {
		return ErrNotFile
	}
	parent := filepath.Dir(name)
	if err := w.root.MkdirAll(parent, 0o755); err != nil {
		return w.explain(err)
	}

	tempName := filepath.Join(parent, ".upload-"+rand.Text())
	temp, err := w.root.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return w.explain(err)
	}
	if old != nil {
		err = temp.Chmod(old.Mode().Perm())
	}
	if info, statErr := temp.Stat(); executable && err == nil && statErr == nil {
		err = temp.Chmod(info.Mode() | info.Mode()&0o444>>2)
	}
	if err == nil {
		_, err = io.Copy(temp, content)
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = w.root.Rename(tempName, name)
	}
	if err != nil {
		_ = w.root.Remove(tempName)
	}
	return w.explain(err)
}

// explain reduces err to its cause, without system call or temporary file names.
func (w *Workspace) explain(err error) error {
	if errors.Is(err, w.errEscapes) {
		return ErrOutside
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
