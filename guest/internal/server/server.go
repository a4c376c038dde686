// Package server is the guest's HTTP interface: agent-sandbox's runtime calls
// and Paddock's own.
package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/paddock-sandbox/paddock/guest/internal/diskguard"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/journal"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/workspace"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

const maxCommands = 256

type server struct {
	processes *process.Supervisor
	files     *workspace.Workspace
	running   chan struct{} // one token for each running command
	jobs      jobs
	journal   *journal.Journal
	gate      *gate.Gate
	disk      *diskguard.Guard
	activity  func() (guestwire.Activity, error)
}

// Parts are what the routes work with.
type Parts struct {
	Processes *process.Supervisor
	Files     *workspace.Workspace
	Journal   *journal.Journal
	Gate      *gate.Gate
	Disk      *diskguard.Guard
	Activity  func() (guestwire.Activity, error)
}

// New returns the handler for every route.
func New(parts Parts) http.Handler {
	return &server{
		processes: parts.Processes, files: parts.Files, journal: parts.Journal, gate: parts.Gate, disk: parts.Disk,
		activity: parts.Activity, running: make(chan struct{}, maxCommands),
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/" && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		// Probes are answered even while the sandbox is frozen, or the kubelet would restart it.
		reply(w, http.StatusOK, map[string]string{"status": "ok", "message": "The sandbox is ready."})
	case s.gate.Admit(r):
		s.route(w, r)
	default:
		w.Header().Set(guestwire.HeaderNotRun, "true")
		w.Header().Set("Retry-After", "1")
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusServiceUnavailable, "the sandbox was being saved, so this request was not run; send it again")
	}
}

// route goes by hand because http.ServeMux redirects paths with dots or
// doubled slashes, and here those are file names.
func (s *server) route(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + r.URL.Path {
	case "POST /execute":
		s.limitCommands(w, r, s.execute)
	case "POST /upload":
		s.upload(w, r)
	case "GET " + guestwire.ExecPath, "GET " + guestwire.TerminalPath:
		s.limitCommands(w, r, s.stream)
	case "GET " + guestwire.FilePath:
		s.download(w, r, s.localName(r))
	case "PUT " + guestwire.FilePath:
		s.store(w, s.localName(r), r.Body, r.ContentLength, r.URL.Query().Has(guestwire.ExecutableParam))
	case "GET " + guestwire.FolderPath:
		s.sendFolder(w, s.localName(r))
	case "PUT " + guestwire.FolderPath:
		s.takeFolder(w, s.localName(r), r.Body, r.ContentLength)
	case "GET " + guestwire.ListPath:
		s.list(w, s.localName(r))
	case "POST " + guestwire.ProcessesPath:
		s.startJob(w, r)
	case "GET " + guestwire.ProcessesPath:
		s.listJobs(w)
	case "GET " + guestwire.OutputPath:
		s.withJob(w, r, followJob)
	case "POST " + guestwire.SignalPath:
		s.withJob(w, r, signalJob)
	case "GET " + guestwire.TunnelPath:
		s.tunnel(w, r)
	case "GET " + guestwire.HistoryPath:
		reply(w, http.StatusOK, s.journal.Records())
	case "GET " + guestwire.ActivityPath:
		s.sendActivity(w)
	default:
		s.routeByPrefix(w, r)
	}
}

func (s *server) sendActivity(w http.ResponseWriter) {
	seen, err := s.activity()
	if err != nil {
		refuse(w, http.StatusInternalServerError, "cannot list the processes: %v", err)
		return
	}
	reply(w, http.StatusOK, seen)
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
		refuse(w, http.StatusNotFound, guestwire.NoSuchCall+" %s %q", r.Method, r.URL.Path)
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

// callerOf returns the user's name or, for a caller who has none, the way that the router let them in.
func callerOf(r *http.Request) string {
	name, _ := url.PathUnescape(r.Header.Get(guestwire.HeaderCaller))
	name = cmp.Or(name, r.Header.Get(guestwire.HeaderCallerVia))
	return strings.Clone(name[:min(len(name), 256)])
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
