// Package volumefiles reads and changes a volume's files, for callers who have no sandbox that mounts it.
package volumefiles

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const maxEntries = 50_000

// Do performs a call, and writes its result to out.
func Do(call guestwire.VolumeCall, out io.Writer) error {
	root, err := os.OpenRoot(call.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	name := path.Join(".", path.Join("/", call.Path))
	switch call.Verb {
	case guestwire.VolumeRead:
		return read(root, name, out)
	case guestwire.VolumeList:
		entries := []guestwire.VolumeEntry{}
		if err := list(root, name, max(call.Depth, 1), &entries); err != nil {
			return err
		}
		return json.NewEncoder(out).Encode(entries)
	case guestwire.VolumeRemove:
		if _, err := root.Lstat(name); err != nil {
			return err
		} else if name == "." {
			return errors.New("the top of a volume cannot be removed; remove what is in it, or destroy the volume")
		}
		return root.RemoveAll(name)
	case guestwire.VolumeMkdir:
		if call.Parents {
			err = root.MkdirAll(name, 0o755)
		} else {
			err = root.Mkdir(name, 0o755)
		}
	}
	if err == nil {
		err = change(root, name, call)
	}
	if err != nil {
		return err
	}
	entry, err := describe(root, name)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(entry)
}

// ExitCode returns the process exit code that reports err to the caller.
func ExitCode(err error) int {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return guestwire.VolumeExitMissing
	case errors.Is(err, fs.ErrExist):
		return guestwire.VolumeExitExists
	case errors.Is(err, fs.ErrPermission):
		return guestwire.VolumeExitForbidden
	}
	return 1
}

func read(root *os.Root, name string, out io.Writer) error {
	// Opening a named pipe would wait for a writer.
	if info, err := root.Stat(name); err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", name)
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(out, file)
	return err
}

func list(root *os.Root, dir string, depth int, entries *[]guestwire.VolumeEntry) error {
	children, err := fs.ReadDir(root.FS(), dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if len(*entries) == maxEntries {
			return fmt.Errorf("the list has over %d entries; ask for a smaller depth, or list the folder in a sandbox", maxEntries)
		}
		name := path.Join(dir, child.Name())
		entry, err := describe(root, name)
		if err == nil {
			if *entries = append(*entries, entry); child.IsDir() && depth > 1 {
				err = list(root, name, depth-1, entries)
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // A sandbox may be removing files meanwhile.
			return err
		}
	}
	return nil
}

func change(root *os.Root, name string, call guestwire.VolumeCall) error {
	if call.UID != nil || call.GID != nil {
		unchanged := new(-1)
		if err := root.Lchown(name, *cmp.Or(call.UID, unchanged), *cmp.Or(call.GID, unchanged)); err != nil {
			return fmt.Errorf("%w; these calls act as user %d, so leave out uid and gid", err, os.Geteuid())
		}
	}
	if call.Mode != nil {
		return root.Chmod(name, fs.FileMode(*call.Mode).Perm())
	}
	return nil
}

func describe(root *os.Root, name string) (guestwire.VolumeEntry, error) {
	// root.Lstat checks that the path stays inside the volume. unix.Lstat is needed too, because its fields have the
	// same names on every operating system.
	info, err := root.Lstat(name)
	var stat unix.Stat_t
	if err == nil {
		err = unix.Lstat(path.Join(root.Name(), name), &stat)
	}
	if err != nil {
		return guestwire.VolumeEntry{}, err
	}
	entry := guestwire.VolumeEntry{
		Name: path.Base(name), Type: "unknown", Path: path.Join("/", name),
		Size: info.Size(), Mode: uint32(info.Mode().Perm()), UID: stat.Uid, GID: stat.Gid,
		Atime: time.Unix(stat.Atim.Unix()).UTC(), Mtime: info.ModTime().UTC(), Ctime: time.Unix(stat.Ctim.Unix()).UTC(),
	}
	switch info.Mode().Type() {
	case 0:
		entry.Type = "file"
	case fs.ModeDir:
		entry.Type = "directory"
	case fs.ModeSymlink:
		entry.Type = "symlink"
		entry.Target, err = root.Readlink(name)
	}
	return entry, err
}
