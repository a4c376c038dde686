package e2b

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
)

const (
	// maxBody has room for a sandbox's variables and metadata at their limits.
	maxBody  = 1 << 20
	bodyWait = 30 * time.Second
)

// call is one request. By the time that serve gets it, its key is valid.
type call struct {
	*http.Request
	w     http.ResponseWriter
	key   *v1alpha1.SandboxKey
	entry *audit.Entry
	serve func(*call) error
}

type callKey struct{}

// decode reads the body, which may be empty, into a struct.
func (c *call) decode(into any) error {
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyWait)) // Every server connection can have one.
	text, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return refusal(http.StatusRequestEntityTooLarge, "the body may have at most %d bytes", maxBody)
	}
	_ = control.SetReadDeadline(time.Time{})
	if err == nil && len(bytes.TrimSpace(text)) > 0 {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return badRequest("cannot read the body as this call's JSON: %.300s", err)
	}
	return nil
}

// reply answers with a body, unless that is nil.
func (c *call) reply(status int, body any) error {
	c.entry.Status = status
	writeJSON(c.w, status, body)
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	if body != nil {
		_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has left.
	}
}
