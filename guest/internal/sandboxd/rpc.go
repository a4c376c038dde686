// Package sandboxd serves the API of sandboxd, agent-sandbox's second runtime: REST for files, and gRPC or gRPC-Web for
// processes and watches.
package sandboxd

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"syscall"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

type rpc struct {
	commands *commands.Table
	files    *files.Service
}

// NewRPC returns the handler for the process and watcher services.
func NewRPC(table *commands.Table, service *files.Service) http.Handler {
	const process, watchDir = "/process.v1.ProcessService/", "/watcher.v1.FileWatcherService/WatchDir"
	s, mux := rpc{table, service}, http.NewServeMux()
	// Compressing output would spend the sandbox's own processor time and memory.
	options := connect.WithHandlerOptions(connect.WithReadMaxBytes(guestwire.MaxFrame), connect.WithCompressMinBytes(1<<30))
	for path, handler := range map[string]func(path string) http.Handler{
		process + "Start":   func(path string) http.Handler { return connect.NewServerStreamHandler(path, s.start, options) },
		process + "Execute": func(path string) http.Handler { return connect.NewUnaryHandler(path, s.execute, options) },
		process + "ExecuteWithLimits": func(path string) http.Handler {
			return connect.NewUnaryHandler(path, s.executeWithLimits, options)
		},
		process + "WriteStdin": func(path string) http.Handler {
			return connect.NewUnaryHandlerSimple(path, s.writeStdin, options)
		},
		process + "SendSignal": func(path string) http.Handler {
			return connect.NewUnaryHandlerSimple(path, s.sendSignal, options)
		},
		process + "ResizeTTY": func(path string) http.Handler { return connect.NewUnaryHandlerSimple(path, s.resize, options) },
		watchDir:              func(path string) http.Handler { return connect.NewServerStreamHandler(path, s.watch, options) },
	} {
		mux.Handle(path, handler(path))
	}
	return mux
}

// failure returns a gRPC error. It replaces invalid UTF-8 in the message, which could not be encoded.
func failure(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, errors.New(validText(fmt.Sprintf(format, args...))))
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// folder returns the path of the folder that a request names.
func (s rpc) folder(name string) (string, error) {
	path, err := s.files.Confined(name)
	var info fs.FileInfo
	if err == nil {
		info, err = s.files.Stat(path)
	}
	if err == nil && info.IsDir() {
		return path, nil
	}
	code := connect.CodeInvalidArgument
	switch {
	case err == nil:
		err = syscall.ENOTDIR
	case errors.Is(err, fs.ErrNotExist):
		code = connect.CodeNotFound
	case errors.Is(err, files.ErrOutside), errors.Is(err, fs.ErrPermission):
		code = connect.CodePermissionDenied
	}
	return "", failure(code, "cannot use the folder %.200q: %v", name, err)
}
