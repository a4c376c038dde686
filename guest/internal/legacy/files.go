package legacy

import (
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
)

// usualFolder is the work folder unless a template names another.
const usualFolder = "/workspace"

// pathOf converts a name to a path in the work folder. agent-sandbox's Python SDK sends /workspace/a.txt as
// workspace/a.txt, so pathOf restores the slash, unless /workspace/workspace exists. It does not do so for other work
// folders: in /app, a caller who writes app/main.py most likely means /app/app/main.py.
func (h Handler) pathOf(name string) (string, error) {
	if h.Files.Dir() == usualFolder && strings.HasPrefix("/"+name, usualFolder+"/") {
		if _, err := h.Files.Stat(usualFolder + usualFolder); err != nil {
			name = "/" + name
		}
	}
	return h.Files.Confined(name)
}

func (h Handler) upload(w http.ResponseWriter, r *http.Request) {
	content, name, err := reply.FormFile(r)
	if err != nil {
		reply.Refuse(w, http.StatusBadRequest, "%v", err)
		return
	}
	path, err := h.pathOf(name)
	if err == nil && strings.HasSuffix(name, "/") {
		err = files.ErrNotFile
	}
	if err == nil {
		err = h.Files.Write(path, content, files.WriteOptions{Size: r.ContentLength})
	}
	reply.Written(w, name, err)
}

func (h Handler) download(w http.ResponseWriter, r *http.Request, name string) {
	path, err := h.pathOf(name)
	if err == nil {
		err = reply.File(w, r, h.Files, path)
	}
	if err != nil {
		reply.Refuse(w, reply.StatusOf(err), "cannot read %q: %v", name, err)
	}
}

func (h Handler) list(w http.ResponseWriter, name string) {
	path, err := h.pathOf(name)
	if err == nil {
		err = reply.Listing(w, h.Files, path)
	}
	if err != nil {
		reply.Refuse(w, reply.StatusOf(err), "cannot list %q: %v", name, err)
	}
}

func (h Handler) exists(w http.ResponseWriter, name string) {
	path, err := h.pathOf(name)
	if err == nil {
		_, err = h.Files.Stat(path)
	}
	if err != nil && reply.StatusOf(err) != http.StatusNotFound {
		reply.Refuse(w, reply.StatusOf(err), "cannot check %q: %v", name, err)
		return
	}
	reply.JSON(w, http.StatusOK, struct {
		Path   string `json:"path"`
		Exists bool   `json:"exists"`
	}{name, err == nil})
}
