// Package interpreter serves the HTTP API of E2B's code interpreter. The router has already checked the caller's token.
package interpreter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/kernels"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

var errTooLarge = fmt.Errorf("a request can take %d bytes; upload large code or data as a file", guestwire.MaxFrame)

type server struct {
	kernels *kernels.Service
	files   *files.Service
}

// New returns the handler for the code interpreter's API.
func New(service *kernels.Service, files *files.Service) http.Handler {
	s, mux := server{service, files}, http.NewServeMux()
	handle := func(method, path string, call func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(method+" "+guestwire.InterpreterPrefix+path, func(w http.ResponseWriter, r *http.Request) {
			if err := call(w, r); err != nil {
				reply.Refuse(w, statusOf(err), "%v", err)
			}
		})
	}
	handle("POST", "/execute", s.execute)
	handle("POST", "/contexts", s.create)
	handle("GET", "/contexts", func(w http.ResponseWriter, _ *http.Request) error {
		reply.JSON(w, http.StatusOK, service.List())
		return nil
	})
	handle("POST", "/contexts/{id}/restart", func(_ http.ResponseWriter, r *http.Request) error {
		return service.Restart(r.Context(), r.PathValue("id"))
	})
	handle("DELETE", "/contexts/{id}", func(_ http.ResponseWriter, r *http.Request) error { return service.Remove(r.PathValue("id")) })
	handle("GET", "/health", func(http.ResponseWriter, *http.Request) error { return nil })
	mux.HandleFunc("/", reply.NoSuchCall)
	return mux
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, kernels.ErrInvalid):
		return http.StatusBadRequest
	// E2B's JavaScript SDK shows the message of a 404, and drops that of most other statuses.
	case errors.Is(err, kernels.ErrNoContext), errors.Is(err, kernels.ErrNoKernel):
		return http.StatusNotFound
	case errors.Is(err, kernels.ErrFull):
		return http.StatusTooManyRequests
	default:
		return http.StatusInternalServerError
	}
}

// decode parses a JSON body. It reads the body to its end, because only then does net/http detect a disconnect.
func decode(body io.Reader, into any, shape string) error {
	text, err := io.ReadAll(io.LimitReader(body, guestwire.MaxFrame+1))
	if len(text) > guestwire.MaxFrame {
		return errTooLarge
	}
	// Do not return the decoder's error, because it could quote a variable's value.
	if err != nil || json.Unmarshal(text, into) != nil {
		return fmt.Errorf("%w: send a JSON object with %s", kernels.ErrInvalid, shape)
	}
	return nil
}

func (s server) create(w http.ResponseWriter, r *http.Request) error {
	var request struct{ Language, Cwd string }
	if err := decode(r.Body, &request, "the optional strings language and cwd"); err != nil {
		return err
	}
	context, err := s.kernels.Create(r.Context(), request.Language, filepath.Clean(s.files.Path(request.Cwd)))
	if err == nil {
		reply.JSON(w, http.StatusOK, context)
	}
	return err
}

func parseCell(body io.Reader) (kernels.Cell, error) {
	var request struct {
		Code      *string           `json:"code"`
		ContextID string            `json:"context_id"`
		Language  string            `json:"language"`
		Variables map[string]string `json:"env_vars"`
	}
	if err := decode(body, &request, "the string code, and optionally the string context_id or language, and the strings env_vars"); err != nil {
		return kernels.Cell{}, err
	}
	err := guestwire.CheckVariables(request.Variables)
	if request.Code == nil {
		err = errors.New("it has no code to run")
	} else if request.ContextID != "" && request.Language != "" {
		err = errors.New("a context has its own language, so give context_id or language, and not both")
	}
	if err != nil {
		return kernels.Cell{}, fmt.Errorf("%w: %w", kernels.ErrInvalid, err)
	}
	return kernels.Cell{
		Code: *request.Code, ContextID: request.ContextID, Language: request.Language, Variables: request.Variables,
	}, nil
}

func (s server) execute(w http.ResponseWriter, r *http.Request) error {
	cell, err := parseCell(r.Body)
	if err != nil {
		return err
	}
	cell.Caller = reply.Caller(r.Header)
	out := &events{w: w}
	switch err := s.kernels.Run(r.Context(), cell, out.begin, out); {
	case !out.begun:
		return err
	case errors.Is(err, kernels.ErrCutShort):
		panic(http.ErrAbortHandler) // Abort, so that the caller cannot mistake a partial response for a whole one.
	case err != nil:
		kernels.Fail(out, "CellNotRun", err.Error())
	}
	_, _ = io.WriteString(out, `{"type": "end_of_execution"}`+"\n")
	return nil
}

// events is a streamed response that is flushed after each complete line.
type events struct {
	w     http.ResponseWriter
	begun bool
}

// begin sends the headers at once, because the SDKs allow only a short time for a response to start.
func (e *events) begin() {
	if !e.begun {
		e.begun = true
		reply.ContentType(e.w, "application/x-ndjson")
		_ = http.NewResponseController(e.w).Flush()
	}
}

func (e *events) Write(p []byte) (int, error) {
	n, err := e.w.Write(p)
	if err == nil && bytes.HasSuffix(p, []byte("\n")) {
		err = http.NewResponseController(e.w).Flush()
	}
	return n, err
}
