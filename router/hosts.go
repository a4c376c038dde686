package router

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/find"
)

// asksForHosts reports whether r is for routerwire.HostsPath and is addressed as a request to a guest is.
// On another port, or with the header for a user's own server, the path belongs to that server.
func asksForHosts(r *http.Request) bool {
	if r.URL.Path != routerwire.HostsPath || r.Method != http.MethodGet {
		return false
	}
	port := r.Header.Get(routerwire.HeaderPort)
	return r.Header.Get(routerwire.HeaderID) != "" && r.Header.Get(routerwire.HeaderOwnServer) != "true" &&
		(port == "" || port == strconv.Itoa(routerwire.DefaultPort))
}

// serveHosts lists a sandbox's hosts for a caller who may reach its guest. It neither wakes the sandbox nor counts as use.
func (h *handler) serveHosts(w http.ResponseWriter, r *http.Request, entry *audit.Entry) error {
	to, err := h.parser.Parse(r)
	if err != nil {
		return err
	}
	entry.Namespace, entry.Sandbox = to.Namespace, to.Name
	caller, err := h.authenticate(r, entry)
	if err != nil {
		return err
	}
	query, err := h.authorize(r.Context(), caller, to.Namespace, to.Name)
	if err != nil {
		return err
	}
	if port := caller.Who().OnlyPort; port != 0 {
		return routerwire.Errorf(routerwire.CodeForbidden, "this token reaches only port %d, so it cannot list the sandbox's hosts", port)
	}
	query.UID, query.ClaimUID = to.UID, to.ClaimUID
	sandbox, err := h.readSandbox(r.Context(), query)
	if err != nil {
		return err
	}
	entry.UID = string(sandbox.UID)
	if err := h.slots.Take(to.Namespace, entry.UID); err != nil {
		return err
	}
	defer h.slots.Release(to.Namespace, entry.UID)
	hosts, err := h.hosts.Collect(r.Context(), sandbox)
	if err != nil {
		return err
	}
	entry.Status = http.StatusOK
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(hosts) // It fails only if the caller has left.
	return nil
}

// readSandbox returns the whole Sandbox that a query leads to, even if it is quarantined or has expired.
func (h *handler) readSandbox(ctx context.Context, query find.Query) (*agents.Sandbox, error) {
	identity, refusal := h.finder.Identify(ctx, query)
	if refusal != nil && !isStopped(refusal) {
		return nil, refusal
	}
	sandbox, err := h.hosts.Sandbox(ctx, query.Namespace, query.Name)
	if err != nil {
		return nil, err
	}
	if refusal != nil {
		// A refusal has no UID, so ask again whether the caller may reach the very Sandbox that was read.
		query.OnlyUID = cmp.Or(query.OnlyUID, string(sandbox.UID))
		if _, err := h.finder.Identify(ctx, query); err != nil && !isStopped(err) {
			return nil, err
		}
		identity.UID = query.OnlyUID
	}
	if identity.UID != string(sandbox.UID) {
		return nil, routerwire.Errorf(routerwire.CodeNotFound, "sandbox %s in namespace %s has just been replaced", query.Name, query.Namespace)
	}
	return sandbox, nil
}

// isStopped is true of the refusals that the finder gives only after the caller has passed all its checks.
func isStopped(err error) bool {
	refusal, ok := errors.AsType[*routerwire.Error](err)
	return ok && (refusal.Code == routerwire.CodeQuarantined || refusal.Code == routerwire.CodeExpired)
}
