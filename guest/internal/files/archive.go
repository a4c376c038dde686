package files

import (
	"bufio"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/files/tarball"
)

// OpenFolder opens a folder as an os.Root, for package tarball to pack.
func (s *Service) OpenFolder(path string) (*os.Root, error) {
	// Opening a named pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	root, err := os.OpenRoot(path)
	return root, causeOf(err)
}

// Unpack extracts an archive in package tarball's format into a folder, which it creates if needed. It writes nothing
// outside that folder.
func (s *Service) Unpack(path string, archive io.Reader, size int64) error {
	path, err := resolve(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewReader(s.arriving(path, archive, size))
	// Use the gate directly, because change would strip the entry's name from package tarball's errors.
	return s.gate.Do(func() error {
		// Create nothing until the archive starts to arrive, so that a request which failed earlier is safe to retry.
		if _, err := buffered.Peek(1); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := os.MkdirAll(path, 0o755); err != nil {
			return causeOf(err)
		}
		folder, err := s.OpenFolder(path)
		if err != nil {
			return err
		}
		defer folder.Close()
		return tarball.Unpack(buffered, folder, nil)
	})
}
