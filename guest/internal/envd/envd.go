// Package envd serves the API of envd, the server in E2B's sandboxes. It uses Connect RPC for processes, folders and
// watches, and plain HTTP for file contents. The router has already checked the caller's token or signature.
package envd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

type server struct {
	commands *commands.Table
	files    *files.Service
	watchers watchers
}

// New returns the handler for envd's API.
func New(table *commands.Table, service *files.Service, store *variables.Store) http.Handler {
	const process, filesystem = "/process.Process/", "/filesystem.Filesystem/"
	s, mux := &server{commands: table, files: service, watchers: watchers{byID: map[string]*watcher{}}}, http.NewServeMux()
	serveStream(mux, process+"Start", s.start)
	serveStream(mux, process+"Connect", s.attach)
	serveUnary(mux, process+"List", s.listProcesses)
	serveUnary(mux, process+"Update", s.resize)
	serveUnary(mux, process+"SendInput", s.sendInput)
	mux.Handle(process+"StreamInput", connect.NewClientStreamHandlerSimple(process+"StreamInput", s.streamInput, options()))
	serveUnary(mux, process+"CloseStdin", s.closeStdin)
	serveUnary(mux, process+"SendSignal", s.sendSignal)

	serveUnary(mux, filesystem+"Stat", s.stat)
	serveUnary(mux, filesystem+"ListDir", s.listDir)
	serveUnary(mux, filesystem+"MakeDir", s.makeDir)
	serveUnary(mux, filesystem+"Move", s.move)
	serveUnary(mux, filesystem+"Remove", s.remove)
	serveStream(mux, filesystem+"WatchDir", s.watchDir)
	serveUnary(mux, filesystem+"CreateWatcher", s.createWatcher)
	serveUnary(mux, filesystem+"GetWatcherEvents", s.watcherEvents)
	serveUnary(mux, filesystem+"RemoveWatcher", s.removeWatcher)

	mux.HandleFunc("GET /files", s.download)
	mux.HandleFunc("POST /files", s.upload)
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("GET /envs", func(w http.ResponseWriter, _ *http.Request) { reply.JSON(w, http.StatusOK, store.All()) })
	// Answer unknown routes with 501, because E2B's SDKs would read a 404 as a missing file or process.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusNotImplemented, fmt.Errorf("envd %s has no call %s %.200q", guestwire.EnvdVersion, r.Method, r.URL.Path))
	})
	return mux
}

// options limits the size of requests and turns off response compression, which would use the sandbox's own CPU time
// and memory.
func options() connect.HandlerOption {
	return connect.WithHandlerOptions(connect.WithReadMaxBytes(guestwire.MaxFrame), connect.WithCompressMinBytes(1<<30))
}

func serveUnary[Request, Response any](mux *http.ServeMux, path string, call func(context.Context, *Request) (*Response, error)) {
	mux.Handle(path, connect.NewUnaryHandlerSimple(path, call, options()))
}

func serveStream[Request, Response any](
	mux *http.ServeMux, path string, call func(context.Context, *Request, *connect.ServerStream[Response]) error,
) {
	mux.Handle(path, connect.NewServerStreamHandlerSimple(path, call, options()))
}

// headerOf returns the request headers of the call that ctx belongs to.
func headerOf(ctx context.Context) http.Header {
	call, _ := connect.CallInfoForHandlerContext(ctx)
	return call.RequestHeader()
}

// keepaliveInterval returns how often the caller wants a keepalive on a stream, so that no proxy closes it as idle.
func keepaliveInterval(ctx context.Context) time.Duration {
	seconds, err := strconv.ParseUint(headerOf(ctx).Get("Keepalive-Ping-Interval"), 10, 16)
	if err != nil || seconds == 0 {
		seconds = 50
	}
	return time.Duration(seconds) * time.Second
}

// failure returns a Connect error. It replaces invalid UTF-8 in the message, which could not be encoded.
func failure(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, errors.New(validText(fmt.Sprintf(format, args...))))
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// refuse writes the error response for a plain HTTP call, as opposed to a Connect call.
func refuse(w http.ResponseWriter, status int, err error) {
	reply.JSON(w, status, map[string]any{"code": status, "message": err.Error()})
}
