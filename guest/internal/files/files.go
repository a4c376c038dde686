// Package files is the guest's file service. It knows nothing of HTTP.
//
// Its methods take absolute paths, and may touch whatever a command could. Path and Confined turn what a caller
// wrote into such a path.
package files

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"syscall"

	"github.com/paddock-sandbox/paddock/guest/internal/diskguard"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/memguard"
)

// These are errors that the caller can correct. Other failures are returned as a bare syscall.Errno if they have one.
var (
	ErrOutside    = errors.New("the path leaves the work folder")
	ErrNotFile    = errors.New("not a regular file")
	ErrTooMany    = errors.New("the folder has too many entries")
	ErrIntoItself = errors.New("the destination is the source, or is inside it")
)

// Service reads and changes the sandbox's files.
type Service struct {
	// dir is the work folder as the template names it, and realDir is the same with no links in it.
	dir, realDir string
	gate         *gate.Gate
	disk         *diskguard.Guard
	memoryLimit  int64
	watches      chan struct{} // one token for each open Watch
}

// New returns the service for a work folder, which must exist. A memoryLimit of 0 means no limit.
func New(dir string, gate *gate.Gate, disk *diskguard.Guard, memoryLimit int64) (*Service, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	realDir, err := resolve(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return &Service{
		dir: dir, realDir: realDir, gate: gate, disk: disk, memoryLimit: memoryLimit, watches: make(chan struct{}, maxWatches),
	}, nil
}

// Dir is the work folder's absolute path.
func (s *Service) Dir() string { return s.dir }

// change runs work that changes files. It waits while the sandbox is frozen.
func (s *Service) change(work func() error) error { return causeOf(s.gate.Do(work)) }

// arriving wraps an upload's body for use within change. A freeze pauses the upload between two reads, and running out
// of disk or memory fails it.
func (s *Service) arriving(path string, content io.Reader, size int64) io.Reader {
	return s.gate.Outside(memguard.Meter(s.memoryLimit, path, s.disk.Meter(path, content, size)))
}

// causeOf reduces an error to its errno, if it has one. That drops the names of system calls and temporary files, which
// mean nothing to a caller.
func causeOf(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
