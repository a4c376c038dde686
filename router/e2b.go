package router

import (
	"errors"
	"net/http"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/e2b"
	"github.com/paddock-sandbox/paddock/router/internal/find"
)

// relayForE2B carries requests from E2B's SDKs, which name their sandbox and prove their right in their own way.
func (h *handler) relayForE2B(w http.ResponseWriter, r *http.Request, entry *audit.Entry) error {
	at, err := e2b.AddressOf(r)
	if err != nil {
		return err
	}
	return h.relayToAddress(w, r, entry, at)
}

func (h *handler) relayToAddress(w http.ResponseWriter, r *http.Request, entry *audit.Entry, at e2b.Address) error {
	r = r.Clone(r.Context())
	to, err := h.api.Admit(r, at, entry)
	if err == nil {
		to, err = h.parser.Complete(r, to)
	}
	if err != nil {
		return err
	}
	entry.Sandbox, entry.Port = to.Name, to.Port
	return h.deliver(w, r, entry, to, find.Query{Namespace: to.Namespace, Name: to.Name}, nil)
}

func refuseAsE2B(w http.ResponseWriter, err error) (result string, status int) {
	answer := e2b.ErrorOf(err)
	answer.Write(w)
	if routed, ok := errors.AsType[*routerwire.Error](err); ok {
		return string(routed.Code), answer.Code
	}
	return resultRefused, answer.Code
}
