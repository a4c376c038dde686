// Package server is the guest's HTTP interface: agent-sandbox's runtime calls
// and Paddock's own.
package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/workspace"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

const maxCommands = 256

type server struct {
	processes *process.Supervisor
	files     *workspace.Workspace
	running   chan struct{} // one token for each running command
}

// New returns the handler for every route.
func New(processes *process.Supervisor, files *workspace.Workspace) http.Handler {
	return &server{processes: processes, files: files, running: make(chan struct{}, maxCommands)}
}

// ServeHTTP routes by hand because http.ServeMux redirects paths with dots or
// doubled slashes, and here those are file names.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + r.URL.Path {
	case "GET /", "HEAD /":
		reply(w, http.StatusOK, map[string]string{"status": "ok", "message": "The sandbox is ready."})
	case "POST /execute":
		s.limitCommands(w, r, s.execute)
	case "POST /upload":
		s.upload(w, r)
	case "GET " + guestwire.ExecPath:
		s.limitCommands(w, r, s.stream)
	case "GET " + guestwire.FilePath:
		s.download(w, r, s.localName(r))
	case "PUT " + guestwire.FilePath:
		s.store(w, s.localName(r), r.Body)
	default:
		s.routeByPrefix(w, r)
	}
}

func (s *server) routeByPrefix(w http.ResponseWriter, r *http.Request) {
	call, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch r.Method + " " + call {
	case "GET download":
		s.download(w, r, rootedName(path))
	case "GET list":
		s.list(w, rootedName(path))
	case "GET exists":
		s.exists(w, path)
	default:
		refuse(w, http.StatusNotFound, "the guest has no call %s %q", r.Method, r.URL.Path)
	}
}

func (s *server) limitCommands(w http.ResponseWriter, r *http.Request, run http.HandlerFunc) {
	select {
	case s.running <- struct{}{}:
		defer func() { <-s.running }()
		run(w, r)
	default:
		refuse(w, http.StatusTooManyRequests, "%d commands are already running; wait for one to end", maxCommands)
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // Fails only if the caller has left.
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	reply(w, status, guestwire.Error{Message: fmt.Sprintf(format, args...)})
}
