package server

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/paddock-sandbox/paddock/internal/tarball"
)

func (s *server) sendFolder(w http.ResponseWriter, name string) {
	folder, err := s.files.OpenFolder(name, false)
	if err != nil {
		refuse(w, statusOf(err), "cannot read %q: %v", name, err)
		return
	}
	defer folder.Close()
	w.Header().Set("Content-Type", "application/x-tar")
	_ = tarball.Pack(w, folder, nil) // The archive itself shows a failure.
}

func (s *server) takeFolder(w http.ResponseWriter, name string, archive io.Reader, size int64) {
	err := s.receive(name, archive, size, func(archive io.Reader) error {
		// Nothing is made before the archive begins to arrive, so a request that never got that far can be sent again.
		buffered := bufio.NewReader(archive)
		if _, err := buffered.Peek(1); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		folder, err := s.files.OpenFolder(name, true)
		if err != nil {
			return err
		}
		defer folder.Close()
		return tarball.Unpack(buffered, folder, nil)
	})
	if err != nil {
		refuse(w, statusOf(err), "cannot write into %q: %v", name, err)
		return
	}
	reply(w, http.StatusOK, map[string]string{"message": fmt.Sprintf("Wrote into %q.", name)})
}
