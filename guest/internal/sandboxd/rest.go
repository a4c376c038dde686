package sandboxd

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
)

// metadataPrefix starts the names of the only variables that /v1/metadata shows.
const metadataPrefix = "SANDBOX_"

type rest struct {
	files   *files.Service
	started time.Time
}

// NewREST returns the handler for /v1/files, /v1/health and /v1/metadata.
func NewREST(service *files.Service) http.Handler { return rest{service, time.Now()} }

func (s rest) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reading := r.Method == http.MethodGet || r.Method == http.MethodHead
	name, isFile := strings.CutPrefix(r.URL.Path, "/v1/files")
	name = strings.TrimPrefix(name, "/")
	var err error
	switch {
	case reading && r.URL.Path == "/v1/health":
		reply.JSON(w, http.StatusOK, map[string]any{"status": "ok", "uptime_seconds": int(time.Since(s.started).Seconds())})
	case reading && r.URL.Path == "/v1/metadata":
		reply.JSON(w, http.StatusOK, map[string]any{"env": metadata()})
	case reading:
		err = s.get(w, r, name)
	case isFile:
		if err = s.change(r, name); err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
	default:
		err = errMethod
	}
	if err != nil {
		status := statusOf(err)
		reply.JSON(w, status, map[string]string{"code": codes[status], "message": fmt.Sprintf("%.300q: %v", name, err)})
	}
}

func (s rest) change(r *http.Request, name string) error {
	switch r.Method {
	case http.MethodPut:
		return s.put(r, name)
	case http.MethodDelete:
		return s.remove(r, name)
	case http.MethodPost:
		if from, ok := strings.CutSuffix(name, ":move"); ok {
			return s.transfer(r, from, s.files.Move)
		}
		if from, ok := strings.CutSuffix(name, ":copy"); ok {
			return s.transfer(r, from, s.files.Copy)
		}
	}
	return errMethod
}

func metadata() map[string]string {
	shown := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, metadataPrefix) {
			shown[name] = value
		}
	}
	return shown
}

// refusal is an error with the HTTP status that sandboxd's API specifies for it.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func invalid(format string, args ...any) error {
	return refusal{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

var errMethod = refusal{
	http.StatusMethodNotAllowed, "use GET, HEAD, PUT or DELETE on a file, or POST with :move or :copy after its name",
}

var codes = map[int]string{
	http.StatusBadRequest:            "INVALID_ARGUMENT",
	http.StatusForbidden:             "PERMISSION_DENIED",
	http.StatusNotFound:              "NOT_FOUND",
	http.StatusMethodNotAllowed:      "INVALID_ARGUMENT",
	http.StatusConflict:              "CONFLICT",
	http.StatusPreconditionFailed:    "FAILED_PRECONDITION",
	http.StatusRequestEntityTooLarge: "RESOURCE_EXHAUSTED",
	http.StatusInsufficientStorage:   "RESOURCE_EXHAUSTED",
	http.StatusInternalServerError:   "INTERNAL",
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	switch {
	case errors.Is(err, fs.ErrExist), errors.Is(err, syscall.EISDIR): // fs.ErrExist also matches ENOTEMPTY.
		return http.StatusConflict
	case errors.Is(err, files.ErrNotFile):
		return http.StatusBadRequest
	default:
		return reply.StatusOf(err)
	}
}
