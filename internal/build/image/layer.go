package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// File is one entry of an image's file system. Mode says whether it is a regular file, a directory or a link.
type File struct {
	Mode    fs.FileMode
	Data    []byte
	Target  string    // of a symbolic link
	Owner   int       // user and group
	Setuid  bool      // separate from Mode, so that copying a file's mode never sets it by accident
	ModTime time.Time // zero means the epoch
}

// Files is an image's file system, keyed by absolute path. Parent directories are implied.
type Files map[string]File

// Executable is a regular file that anyone may run.
func Executable(data []byte) File { return File{Mode: 0o755, Data: data} }

// Link is a symbolic link.
func Link(target string) File { return File{Mode: fs.ModeSymlink | 0o777, Target: target} }

// archive writes the files as a reproducible tar archive: the same files always give the same bytes.
func (files Files) archive() ([]byte, error) {
	all := files.withParents()
	size := 0
	for _, file := range all {
		size += len(file.Data) + 2048
	}
	out := bytes.NewBuffer(make([]byte, 0, size))
	w := tar.NewWriter(out)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		file := all[name]
		if err := w.WriteHeader(file.header(name)); err != nil {
			return nil, fmt.Errorf("add %s to the image: %w", name, err)
		}
		if _, err := w.Write(file.Data); err != nil {
			return nil, fmt.Errorf("add %s to the image: %w", name, err)
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

func (files Files) withParents() Files {
	all := maps.Clone(files)
	for name := range files {
		for dir := path.Dir(name); dir != "/" && dir != "."; dir = path.Dir(dir) {
			if _, listed := all[dir]; !listed {
				all[dir] = File{Mode: fs.ModeDir | 0o755}
			}
		}
	}
	return all
}

func (f File) header(name string) *tar.Header {
	h := &tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: int64(f.Mode.Perm()), Uid: f.Owner, Gid: f.Owner}
	if !f.ModTime.IsZero() {
		h.ModTime = f.ModTime.Truncate(time.Second)
	}
	if f.Mode&fs.ModeSticky != 0 {
		h.Mode |= 0o1000
	}
	if f.Setuid {
		h.Mode |= 0o4000
	}
	switch {
	case f.Mode.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case f.Mode&fs.ModeSymlink != 0:
		h.Typeflag, h.Linkname = tar.TypeSymlink, f.Target
	default:
		h.Typeflag, h.Size = tar.TypeReg, int64(len(f.Data))
	}
	return h
}
