package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

const maxWatches, maxWatchedFolders = 32, 10_000

// These errors mean that a Watch cannot start or continue.
var (
	ErrTooManyWatches = fmt.Errorf("%d folders are already being watched; end one of the watches", maxWatches)
	ErrWatchedGone    = errors.New("the watched folder was removed or moved")
)

// Change is a kind of Event.
type Change int

// These are the kinds of change. A rename gives Renamed for the old path, and Created for the new path if that is
// watched.
const (
	Created Change = iota + 1
	Written
	Removed
	Renamed
	ModeChanged
	// Missed says that some changes will not be reported. The watch goes on.
	Missed
)

var changes = []struct {
	op     fsnotify.Op
	change Change
}{
	{fsnotify.Create, Created}, {fsnotify.Write, Written}, {fsnotify.Remove, Removed},
	{fsnotify.Rename, Renamed}, {fsnotify.Chmod, ModeChanged},
}

// Event is one change to a path.
type Event struct {
	Change Change
	Path   string
	// Cause is set for Missed.
	Cause error
	// Filled is set on a Created event if the file appeared with its content, as an upload does, so a Written event may
	// never follow. Replaced is also set if the file replaced another.
	Filled, Replaced bool
}

// Watch reports the changes in a folder, until Close.
type Watch struct {
	service   *Service
	top       string
	recursive bool
	kernel    *fsnotify.Watcher
	folders   map[string]bool
	pending   []Event
	// leftDraft is the temporary file that the previous event renamed, if any. The kernel's next event has its new
	// name.
	leftDraft string
}

// Watch starts watching a folder, whose path must contain no symbolic links. With recursive, it also watches all
// subfolders, including those created later.
func (s *Service) Watch(path string, recursive bool) (*Watch, error) {
	if info, err := s.Stat(path); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	select {
	case s.watches <- struct{}{}:
	default:
		return nil, ErrTooManyWatches
	}
	kernel, err := fsnotify.NewWatcher()
	if err != nil {
		<-s.watches
		return nil, err
	}
	w := &Watch{service: s, top: path, recursive: recursive, kernel: kernel, folders: map[string]bool{}}
	if err := kernel.Add(path); err != nil {
		w.Close()
		return nil, causeOf(err)
	}
	if recursive {
		w.addTree(path, false)
	}
	return w, nil
}

// Close ends the watch.
func (w *Watch) Close() {
	_ = w.kernel.Close()
	<-w.service.watches
}

// Next waits for a change. It fails when ctx ends, or with ErrWatchedGone.
func (w *Watch) Next(ctx context.Context) (Event, error) {
	for len(w.pending) == 0 {
		select {
		case <-ctx.Done():
			return Event{}, ctx.Err()
		case cause := <-w.kernel.Errors:
			return Event{Change: Missed, Path: w.top, Cause: cause}, nil
		case seen := <-w.kernel.Events:
			if seen.Name == w.top && seen.Has(fsnotify.Remove|fsnotify.Rename) {
				return Event{}, ErrWatchedGone
			}
			w.note(seen)
		}
	}
	next := w.pending[0]
	w.pending = w.pending[1:]
	return next, nil
}

func (w *Watch) note(seen fsnotify.Event) {
	draft := w.leftDraft
	if w.leftDraft = ""; IsDraft(seen.Name) && seen.Has(fsnotify.Rename) {
		w.leftDraft = seen.Name
	}
	if seen.Name == "" || IsDraft(seen.Name) {
		return
	}
	for _, known := range changes {
		if seen.Has(known.op) {
			filled := known.change == Created && draft != ""
			replaced := filled && strings.HasPrefix(filepath.Base(draft), replacingDraft)
			w.pending = append(w.pending, Event{Change: known.change, Path: seen.Name, Filled: filled, Replaced: replaced})
		}
	}
	if w.folders[seen.Name] && seen.Has(fsnotify.Remove|fsnotify.Rename) {
		w.dropTree(seen.Name)
	}
	if w.recursive && seen.Has(fsnotify.Create) {
		if info, err := os.Lstat(seen.Name); err == nil && info.IsDir() {
			w.addTree(seen.Name, true)
		}
	}
}

// addTree watches top and the folders below it. A new folder may have been filled before its watch was added, so with
// isNew its contents are reported as created, even though that can report a file twice.
func (w *Watch) addTree(top string, isNew bool) {
	// WalkDir returns only the callback's errors, and there are none.
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && isNew && path != top && !IsDraft(path) {
			w.pending = append(w.pending, Event{Change: Created, Path: path, Filled: entry.Type().IsRegular()})
		}
		if err == nil && entry.IsDir() && path != w.top {
			if len(w.folders) == maxWatchedFolders {
				w.miss(path, fmt.Errorf("a watch covers at most %d folders; watch a smaller one", maxWatchedFolders))
				return fs.SkipAll
			}
			if err = w.kernel.Add(path); err == nil {
				w.folders[path] = true
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			w.miss(path, causeOf(err))
			return fs.SkipDir
		}
		return nil
	})
}

func (w *Watch) miss(path string, cause error) {
	w.pending = append(w.pending, Event{Change: Missed, Path: path, Cause: cause})
}

// dropTree stops watching folders that were moved or removed. Otherwise changes in a moved folder would be reported
// under its old path.
func (w *Watch) dropTree(top string) {
	for folder := range w.folders {
		if within(top, folder) {
			_ = w.kernel.Remove(folder) // This fails for a deleted folder, whose watch is already gone.
			delete(w.folders, folder)
		}
	}
}
