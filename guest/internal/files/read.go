package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// Stat describes a path, following links.
func (s *Service) Stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	return info, causeOf(err)
}

// Lstat is like Stat, but does not follow a symbolic link at the end of the path.
func (s *Service) Lstat(path string) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	return info, causeOf(err)
}

// Open opens a regular file for reading.
func (s *Service) Open(path string) (*os.File, fs.FileInfo, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, causeOf(err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = ErrNotFile
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, causeOf(err)
	}
	return file, info, nil
}

// SizeIsUnknown reports whether a file is in /proc or /sys. The kernel generates such a file as it is read, so its
// reported size is meaningless.
func SizeIsUnknown(path string) bool {
	path, _ = resolve(path)
	return within("/proc", path) || within("/sys", path)
}

// Entry is one file, folder or link in a listing.
type Entry struct {
	// Name is relative to the folder that was listed.
	Name string
	// For a symbolic link, Info describes the target, or the link itself if the target is missing.
	Info fs.FileInfo
}

// List lists a folder down to depth levels, in name order, with each folder before its contents. It does not descend
// into symbolic links, and lists an unreadable subfolder without its contents. It returns ErrTooMany if there are more
// than limit entries.
func (s *Service) List(path string, depth, limit int) ([]Entry, error) {
	l := listing{top: path, limit: limit}
	err := l.add("", depth)
	return l.entries, causeOf(err)
}

type listing struct {
	top     string
	limit   int
	entries []Entry
}

func (l *listing) add(prefix string, depth int) error {
	folder, err := os.OpenFile(l.top+"/"+prefix, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	found, err := folder.ReadDir(l.limit + 1)
	_ = folder.Close()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	slices.SortFunc(found, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range found {
		if len(l.entries) == l.limit {
			return fmt.Errorf("%w (over %d); list it with a command", ErrTooMany, l.limit)
		}
		name := prefix + entry.Name()
		info, err := os.Stat(l.top + "/" + name)
		if err != nil {
			if info, err = entry.Info(); err != nil {
				continue // It has just been removed.
			}
		}
		l.entries = append(l.entries, Entry{name, info})
		if entry.IsDir() && depth > 1 {
			if err := l.add(name+"/", depth-1); errors.Is(err, ErrTooMany) {
				return err
			}
		}
	}
	return nil
}
