// Package server routes each request on the guest's port to its dialect, which is one of the APIs that the guest
// serves: Paddock's own, agent-sandbox's or E2B's.
package server

import (
	"net/http"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/envd"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/interpreter"
	"github.com/paddock-sandbox/paddock/guest/internal/kernels"
	"github.com/paddock-sandbox/paddock/guest/internal/legacy"
	"github.com/paddock-sandbox/paddock/guest/internal/native"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/guest/internal/sandboxd"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Parts are the services that all dialects share.
type Parts struct {
	Commands  *commands.Table
	Files     *files.Service
	Kernels   *kernels.Service
	Gate      *gate.Gate
	Activity  func(processesOnly bool) (guestwire.Activity, error)
	Usage     func() (guestwire.Usage, error)
	Variables *variables.Store
}

type server struct {
	gate     *gate.Gate
	dialects map[guestwire.Dialect]http.Handler
}

// New returns the handler for every route.
func New(parts Parts) http.Handler {
	return &server{gate: parts.Gate, dialects: map[guestwire.Dialect]http.Handler{
		guestwire.Native: native.Handler{
			Commands: parts.Commands, Files: parts.Files, Variables: parts.Variables, Activity: parts.Activity, Usage: parts.Usage,
		},
		guestwire.Legacy:       legacy.Handler{Commands: parts.Commands, Files: parts.Files},
		guestwire.SandboxdREST: sandboxd.NewREST(parts.Files),
		guestwire.SandboxdRPC:  sandboxd.NewRPC(parts.Commands, parts.Files),
		guestwire.Envd:         envd.New(parts.Commands, parts.Files, parts.Variables),
		guestwire.Interpreter:  interpreter.New(parts.Kernels, parts.Files),
	}}
}

// ServeHTTP does not use http.ServeMux, which redirects paths that contain dot segments or doubled slashes. Here those
// can be part of a file name.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dialect := s.dialects[guestwire.DialectOf(r.Method, r.URL.Path)]
	switch {
	case r.URL.Path == "/" && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		// Probes are answered even while the sandbox is frozen, or the kubelet would restart it.
		reply.JSON(w, http.StatusOK, map[string]string{"status": "ok", "message": "The sandbox is ready."})
	case !s.gate.Admit(r):
		w.Header().Set(guestwire.HeaderNotRun, "true")
		w.Header().Set("Retry-After", "1")
		w.Header().Set("Connection", "close")
		reply.Refuse(w, http.StatusServiceUnavailable, "the sandbox was being saved, so this request was not run; send it again")
	case r.Method == http.MethodConnect:
		native.Connect(w, r)
	case dialect == nil:
		reply.NoSuchCall(w, r)
	default:
		dialect.ServeHTTP(w, r)
	}
}
