package files

import (
	"bufio"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/files/tarball"
)

// OpenFolder returns a folder as a root of its own, for package tarball to pack.
func (s *Service) OpenFolder(path string) (*os.Root, error) {
	// Opening a named pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	root, err := os.OpenRoot(path)
	return root, causeOf(err)
}

// Unpack adds an archive of package tarball to a folder, which it creates if needed. It writes nothing outside that folder.
func (s *Service) Unpack(path string, archive io.Reader, size int64) error {
	path, err := resolve(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewReader(s.arriving(path, archive, size))
	// The errors of package tarball name the entry, so they are kept whole.
	return s.gate.Do(func() error {
		// Nothing is made before the archive begins to arrive, so a request that never got that far can be sent again.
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
