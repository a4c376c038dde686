// Package imagebuild is the part of a template's build that runs inside its sandbox: it copies files in, looks up and
// adds users, and turns what a step has changed into an image layer.
package imagebuild

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Index holds the state of each file below a root, keyed by its path relative to that root.
type Index map[string]State

// State holds the fields that show whether a file has changed. Ctime reveals a write after which the size and the mtime
// were restored, because no program can set it. Links and Attributes are needed because gVisor does not update the
// ctime for a new hard link or extended attribute. A folder's size and times are left out, because they change with its
// entries.
type State struct {
	Mode               fs.FileMode
	UID, GID           uint32
	Size, Mtime, Ctime int64
	Links              uint64
	Attributes         string
}

// Scan reads the state of every file below root. It leaves out sockets, and the paths in skip with everything below
// them.
//
// Extended attributes are slow to read, so Scan reads them only for files that have changed since the build began. That
// misses nothing, because a file from the image gets a new ctime the first time that anything about it changes.
func Scan(root string, skip map[string]bool, began time.Time) (Index, error) {
	index := Index{}
	return index, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, path)
		switch {
		case skip[name] && entry.IsDir():
			return filepath.SkipDir
		case err != nil || name == "." || skip[name] || entry.Type() == fs.ModeSocket:
			return err
		}
		var stat unix.Stat_t
		if err := unix.Lstat(path, &stat); err != nil {
			return &fs.PathError{Op: "lstat", Path: path, Err: err}
		}
		state := State{Mode: entry.Type() | fs.FileMode(stat.Mode&0o7777), UID: stat.Uid, GID: stat.Gid}
		if !entry.IsDir() {
			state.Size, state.Mtime, state.Ctime = stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()
			state.Links = uint64(stat.Nlink) //nolint:unconvert // Its type differs between systems.
			if state.Ctime >= began.UnixNano() {
				state.Attributes = fmt.Sprint(attributesOf(path))
			}
		}
		index[name] = state
		return nil
	})
}

// Save writes the index to a file, for the next step.
func (i Index) Save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(file).Encode(i), file.Close())
}

// LoadIndex reads what Save wrote.
func LoadIndex(path string) (index Index, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = gob.NewDecoder(file).Decode(&index)
	return index, err
}
