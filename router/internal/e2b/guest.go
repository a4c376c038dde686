package e2b

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// maxGuestAnswer bounds what is read from a sandbox, which is not trusted.
const maxGuestAnswer = 16 << 10

// askGuest makes one of the guest's own calls, which wakes a sandbox that is asleep. The answer is decoded unless it is nil.
func (a *API) askGuest(ctx context.Context, s *sandbox, method, path string, body, answer any) error {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // It is a map of strings.
	}
	req, err := http.NewRequestWithContext(ctx, method, a.ownURL+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	req.Header.Set(routerwire.HeaderNamespace, s.Namespace)
	req.Header.Set(routerwire.HeaderID, s.Status.Sandbox.Name)
	req.Header.Set(routerwire.HeaderClaimUID, string(s.UID))
	tracing.Inject(ctx, req.Header)
	resp, err := a.guests.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if refused := routerwire.ReadError(resp); refused != nil {
		return refused
	}
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxGuestAnswer))
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		var said guestwire.Error
		_ = json.Unmarshal(text, &said) // The status is told either way.
		return startError{refusal(http.StatusInternalServerError, "the sandbox answered %d: %.500s", resp.StatusCode, said.Message)}
	}
	if answer != nil && json.Unmarshal(text, answer) != nil {
		return refusal(http.StatusInternalServerError, "the sandbox's answer cannot be read")
	}
	return nil
}
