// Package legacy serves the HTTP API of agent-sandbox's first runtime: /execute, /upload, /download, /list and /exists.
package legacy

import (
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
)

// Handler serves that API.
type Handler struct {
	Commands *commands.Table
	Files    *files.Service
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch r.Method + " " + call {
	case "POST execute":
		h.execute(w, r)
	case "POST upload":
		h.upload(w, r)
	case "GET download":
		h.download(w, r, name)
	case "GET list":
		h.list(w, name)
	case "GET exists":
		h.exists(w, name)
	default:
		reply.NoSuchCall(w, r)
	}
}
