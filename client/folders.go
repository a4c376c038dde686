package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/paddock-sandbox/paddock/internal/guestwire"
	"github.com/paddock-sandbox/paddock/internal/tarball"
)

// CopyOptions is for copying a folder. Its zero value is fine.
type CopyOptions struct {
	// Progress, if set, is called often with the number of bytes so far.
	Progress func(bytes int64)
	// Skipped, if set, gets each entry that is left out: a link that leads outside the folder, a device, a pipe or a socket.
	Skipped func(name string)
}

// UploadDir streams what is in a local folder into one in the sandbox, which it creates if needed.
// Files of the same name are replaced, and others stay. The path is read as in Upload.
func (s *Sandbox) UploadDir(ctx context.Context, local, path string, opts CopyOptions) error {
	root, err := os.OpenRoot(local)
	if err != nil {
		return err
	}
	defer root.Close()
	archive, toArchive := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := tarball.Pack(toArchive, root, opts.skip)
		toArchive.CloseWithError(err)
		packed <- err
	}()
	err = s.put(ctx, guestwire.FolderPath, pathQuery(path), &counted{archive, opts.Progress, 0})
	_ = archive.Close()
	if cause := <-packed; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return fmt.Errorf("read %s: %w", local, cause)
	}
	return err
}

// DownloadDir is UploadDir the other way. Whatever the sandbox sends, nothing is written outside the
// local folder, and no link that is made leads out of it.
func (s *Sandbox) DownloadDir(ctx context.Context, path, local string, opts CopyOptions) error {
	return s.fetch(ctx, guestwire.FolderPath, path, func(archive io.Reader) error {
		if err := os.MkdirAll(local, 0o755); err != nil {
			return err
		}
		root, err := os.OpenRoot(local)
		if err != nil {
			return err
		}
		defer root.Close()
		return tarball.Unpack(&counted{archive, opts.Progress, 0}, root, opts.skip)
	})
}

func (o CopyOptions) skip(name string) {
	if o.Skipped != nil {
		o.Skipped(name)
	}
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
