package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/files/tarball"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// CopyOptions is for copying a folder. Its zero value is fine.
type CopyOptions struct {
	// Progress, if set, is called often with the number of bytes so far.
	Progress func(bytes int64)
	// Skipped, if set, gets each entry that is left out: a link that leads outside the folder, a device, a pipe or a socket.
	Skipped func(name string)
	// Unreadable, if set, gets each file or folder that could not be read. The copy then ends with an *IncompleteError.
	Unreadable func(name, cause string)
}

// UploadDir streams what is in a local folder into one in the sandbox, which it creates if needed. Files of the same
// name are replaced, and others stay. Modes and holes are kept. The path is read as in Upload.
// If some files cannot be read, it copies the rest and returns an *IncompleteError.
func (s *Sandbox) UploadDir(ctx context.Context, local, path string, opts CopyOptions) error {
	root, err := os.OpenRoot(local)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = s.ignoringLosses().ReadDir(ctx, path)
	var missing IncompleteError
	packing := opts.archiveOptions(&missing, errors.Is(err, fs.ErrNotExist))
	archive, toArchive := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := tarball.PackWith(toArchive, root, packing)
		toArchive.CloseWithError(err)
		packed <- err
	}()
	err = s.put(ctx, guestwire.FolderPath, pathQuery(path), &counted{archive, opts.Progress, 0})
	_ = archive.Close()
	if cause := <-packed; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return fmt.Errorf("read %s: %w", local, cause)
	}
	return cmp.Or(err, missing.orNil())
}

// DownloadDir is UploadDir the other way. Whatever the sandbox sends, nothing is written outside the
// local folder, and no link that is made leads out of it.
func (s *Sandbox) DownloadDir(ctx context.Context, path, local string, opts CopyOptions) error {
	var missing IncompleteError
	err := s.fetch(ctx, guestwire.FolderPath, path, func(archive io.Reader) error {
		_, err := os.Lstat(local)
		unpacking := opts.archiveOptions(&missing, errors.Is(err, fs.ErrNotExist))
		if err := os.MkdirAll(local, 0o755); err != nil {
			return err
		}
		root, err := os.OpenRoot(local)
		if err != nil {
			return err
		}
		defer root.Close()
		unpacking.Umask = umask()
		return tarball.UnpackWith(&counted{archive, opts.Progress, 0}, root, unpacking)
	})
	return cmp.Or(err, missing.orNil())
}

// archiveOptions notes unreadable files in missing. Only a new target takes the source's mode.
func (o CopyOptions) archiveOptions(missing *IncompleteError, newTarget bool) tarball.Options {
	return tarball.Options{
		RootMode: newTarget,
		Skipped: func(name string) {
			if o.Skipped != nil {
				o.Skipped(name)
			}
		},
		Unreadable: func(name, cause string) {
			if missing.Count++; missing.Count <= maxNamedUnreadable {
				missing.Names = append(missing.Names, name)
			}
			if o.Unreadable != nil {
				o.Unreadable(name, cause)
			}
		},
	}
}

const maxNamedUnreadable = 10

// IncompleteError means that a folder was copied except for some files or folders, which could not be read.
type IncompleteError struct {
	Count int
	// Names are the first ten, relative to the folder. CopyOptions.Unreadable gets them all.
	Names []string
}

func (e *IncompleteError) Error() string {
	return fmt.Sprintf("copied all but %d that could not be read, starting with %.200q; make them readable, and copy again", e.Count, e.Names)
}

func (e *IncompleteError) orNil() error {
	if e.Count == 0 {
		return nil
	}
	return e
}

type counted struct {
	from   io.Reader
	report func(int64)
	bytes  int64
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	if c.bytes += int64(n); c.report != nil {
		c.report(c.bytes)
	}
	return n, err
}

// umask keeps a sandbox from opening the caller's files to others. The system call that reads it also changes it,
// for every goroutine, so it is read off a new folder instead.
func umask() fs.FileMode {
	const usual = 0o022
	probe := filepath.Join(os.TempDir(), "paddock-"+rand.Text())
	if os.Mkdir(probe, fs.ModePerm) != nil {
		return usual
	}
	defer os.Remove(probe)
	info, err := os.Stat(probe)
	if err != nil {
		return usual
	}
	return fs.ModePerm &^ info.Mode()
}
