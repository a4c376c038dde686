// Package journal changes files in such a way that another process can put them back, also after a crash.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// File is the content of a path. The zero value means that the path does not exist.
type File struct {
	Data []byte `json:"data"`
	// Link, if set, makes it a symbolic link.
	Link string `json:"link,omitempty"`
}

// Text returns a regular File with the given content.
func Text(text string) File { return File{Data: append([]byte{}, text...)} }

func (f File) exists() bool { return f.Data != nil || f.Link != "" }

// Files maps paths to their contents.
type Files map[string]File

// Differences returns the entries that differ from what is on disk.
func (want Files) Differences() (Files, error) {
	differ := Files{}
	for path, file := range want {
		found, err := read(path)
		if err != nil {
			return nil, err
		}
		if found.exists() != file.exists() || found.Link != file.Link || !bytes.Equal(found.Data, file.Data) {
			differ[path] = file
		}
	}
	return differ, nil
}

// Journal is the path of the record of a change that is not yet final.
type Journal string

type record struct {
	Before Files `json:"before"`
	After  Files `json:"after"`
	// NewFolders lists the folders that the change creates.
	NewFolders []string `json:"newFolders"`
}

// IsOpen reports whether a change has been begun and not closed.
func (j Journal) IsOpen() bool {
	_, err := os.Stat(string(j))
	return err == nil
}

// Apply saves the files' current contents in the journal, and then writes the new ones.
func (j Journal) Apply(files Files) (err error) {
	if j.IsOpen() {
		return errors.New("an earlier change has not been closed")
	}
	r := record{Before: Files{}, After: files}
	for path := range files {
		if r.Before[path], err = read(path); err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			r.NewFolders = append(r.NewFolders, filepath.Dir(path))
		}
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := Write(string(j), text, 0o600); err != nil {
		return err
	}
	return files.write()
}

// Undo restores the contents that Apply saved, and returns the restored paths. It skips a file that Apply could not
// write, and one that someone else has changed since. It can be called repeatedly until Close.
func (j Journal) Undo() ([]string, error) {
	var r record
	text, err := os.ReadFile(string(j))
	if err = errors.Join(err, json.Unmarshal(text, &r)); err != nil {
		return nil, err
	}
	others, err := r.After.Differences()
	if err != nil {
		return nil, err
	}
	for path := range others {
		delete(r.Before, path)
	}
	err = r.Before.write()
	for _, folder := range r.NewFolders {
		_ = os.Remove(folder) // It stays if someone else has put a file there.
	}
	return slices.Sorted(maps.Keys(r.Before)), err
}

// Close deletes the journal, which makes the current state final.
func (j Journal) Close() error { return os.RemoveAll(string(j)) }

func read(path string) (File, error) {
	if link, err := os.Readlink(path); err == nil {
		return File{Link: link}, nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, nil
	}
	return Text(string(data)), err
}

func (want Files) write() error {
	var errs []error
	for path, file := range want {
		switch {
		case file.Link != "":
			errs = append(errs, replace(path, func(draft string) error { return os.Symlink(file.Link, draft) }))
		case file.exists():
			errs = append(errs, Write(path, file.Data, 0o644))
		default:
			errs = append(errs, os.RemoveAll(path))
		}
	}
	return errors.Join(errs...)
}

// Write replaces a file atomically and syncs it to disk. An existing file keeps its mode.
func Write(path string, data []byte, mode fs.FileMode) error {
	if old, err := os.Stat(path); err == nil {
		mode = old.Mode().Perm()
	}
	return replace(path, func(draft string) error {
		file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
	})
}

func replace(path string, create func(draft string) error) error {
	draft := path + ".paddock-draft"
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(draft)); err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := create(draft); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return errors.Join(os.Rename(draft, path), folder.Sync())
}
