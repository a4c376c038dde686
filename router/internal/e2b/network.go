package e2b

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const fieldInternet = "allow_internet_access"

// egressFields are the network settings that say where a sandbox may connect to.
var egressFields = []string{"allowOut", "denyOut", "rules"}

// checkNetworkFields refuses unsupported network settings, which would otherwise be silently ignored.
func checkNetworkFields(network map[string]any, served ...string) error {
	for _, field := range slices.Sorted(maps.Keys(network)) {
		if !isEmpty(network[field]) && !slices.Contains(egressFields, field) && !slices.Contains(served, field) {
			return notServed("network.%.40s", field)
		}
	}
	return nil
}

// egressOf reads a sandbox's own network settings. E2B's SDKs ask for internet access by default, so internet=true
// opens nothing.
func egressOf(network map[string]any, internet bool) (egresswire.Request, error) {
	var lists struct{ AllowOut, DenyOut []string }
	text, _ := json.Marshal(network) // It has just been decoded.
	if json.Unmarshal(text, &lists) != nil {
		return egresswire.Request{}, badRequest("network.allowOut and network.denyOut must be lists of strings")
	}
	if !internet {
		lists.DenyOut = append(lists.DenyOut, egresswire.Everything)
	}
	headers, err := headersOf(network["rules"])
	if err != nil {
		return egresswire.Request{}, err
	}
	request, err := egresswire.Request{Allow: lists.AllowOut, Deny: lists.DenyOut, Headers: headers}.Canonical()
	if err != nil {
		return request, badRequest("network: %.500s", err)
	}
	return request, nil
}

// updateNetwork replaces a sandbox's settings, so a list that is left out is cleared.
func (a *API) updateNetwork(c *call) error {
	var network map[string]any
	s, err := a.findWith(c, &network)
	if err != nil {
		return err
	}
	if err := checkNetworkFields(network, fieldInternet); err != nil {
		return err
	}
	internet, isBool := network[fieldInternet].(bool)
	if !isBool && network[fieldInternet] != nil {
		return badRequest("%s must be true or false", fieldInternet)
	}
	request, err := egressOf(network, internet || !isBool)
	if err != nil {
		return err
	}
	handle, err := a.paddock.Attach(c.Context(), client.AttachOptions{Namespace: s.Namespace, Name: s.Name})
	if err == nil {
		var settings client.Network
		_ = json.Unmarshal([]byte(request.String()), &settings) // The two have the same JSON.
		err = handle.SetNetwork(c.Context(), settings)
	}
	if refused, ok := errors.AsType[*client.NetworkError](err); ok {
		return refusal(http.StatusForbidden, "%s", refused.Message)
	} else if err != nil {
		return err
	}
	return c.reply(http.StatusNoContent, nil)
}

func (s *sandbox) egress() egresswire.Request {
	request, _ := egresswire.ParseRequest(s.Annotations[api.AnnotationNetwork]) // One that someone has spoilt denies everything.
	return request
}

// inE2BsWords replaces the entry for every host with 0.0.0.0/0, which is how E2B's SDKs write it.
func inE2BsWords(entries []string) []string {
	if i := slices.Index(entries, egresswire.Everything); i >= 0 {
		entries[i] = "0.0.0.0/0"
	}
	return entries
}
