package native

import (
	"fmt"
	"net/http"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/files/tarball"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// pathOf returns the file name in a request and its absolute path. A relative name starts in the work folder.
func (h Handler) pathOf(r *http.Request) (name, path string) {
	name = r.URL.Query().Get(guestwire.FileParam)
	return name, h.Files.Path(name)
}

func (h Handler) sendFile(w http.ResponseWriter, r *http.Request) {
	name, path := h.pathOf(r)
	if err := reply.File(w, r, h.Files, path); err != nil {
		reply.Refuse(w, reply.StatusOf(err), "cannot read %q: %v", name, err)
	}
}

func (h Handler) takeFile(w http.ResponseWriter, r *http.Request) {
	name, path := h.pathOf(r)
	options := files.WriteOptions{Size: r.ContentLength, Executable: r.URL.Query().Has(guestwire.ExecutableParam)}
	reply.Written(w, name, h.Files.Write(path, r.Body, options))
}

func (h Handler) list(w http.ResponseWriter, r *http.Request) {
	name, path := h.pathOf(r)
	if err := reply.Listing(w, h.Files, path); err != nil {
		reply.Refuse(w, reply.StatusOf(err), "cannot list %q: %v", name, err)
	}
}

func (h Handler) sendFolder(w http.ResponseWriter, r *http.Request) {
	name, path := h.pathOf(r)
	folder, err := h.Files.OpenFolder(path)
	if err != nil {
		reply.Refuse(w, reply.StatusOf(err), "cannot read %q: %v", name, err)
		return
	}
	defer folder.Close()
	w.Header().Set("Content-Type", "application/x-tar")
	_ = tarball.Pack(w, folder, nil) // Pack records a failure in the archive, where the client sees it.
}

func (h Handler) takeFolder(w http.ResponseWriter, r *http.Request) {
	name, path := h.pathOf(r)
	if err := h.Files.Unpack(path, r.Body, r.ContentLength); err != nil {
		reply.Refuse(w, reply.StatusOf(err), "cannot write into %q: %v", name, err)
		return
	}
	reply.JSON(w, http.StatusOK, map[string]string{"message": fmt.Sprintf("Wrote into %q.", name)})
}
