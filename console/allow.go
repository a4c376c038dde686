package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// webPorts are those of a policy's entry that lists none.
var webPorts = []v1alpha1.Port{80, 443}

// isOneHost is checked because the sandbox chooses what it asks for. A request for "*" or "*.com" must not
// become a button that opens all of that.
func isOneHost(host string) bool {
	_, notAnAddress := netip.ParseAddr(host)
	return notAnAddress != nil && strings.Contains(host, ".") && len(validation.IsDNS1123Subdomain(host)) == 0
}

// canAllow reports whether asking for the host would end this denial. Only a claim can ask.
func canAllow(t target, visit client.Visit) bool {
	return t.handle.ClaimName() != "" && isOneHost(visit.Host) &&
		slices.Contains([]string{"NameNotAllowed", "PortNotAllowed", "DeniedByClaim"}, visit.Reason)
}

// hasBeenGiven reports whether the sandbox has asked for the host since, and its policy offers it on that port.
func hasBeenGiven(t target, visit client.Visit, readPolicy func() (client.Policy, error)) bool {
	request, _ := egresswire.ParseRequest(t.sandbox.Annotations[api.AnnotationNetwork])
	if !slices.Contains(request.Allow, visit.Host) {
		return false
	}
	policy, err := readPolicy()
	return err == nil && offers(&policy.Spec.Egress, visit.Host, visit.Port)
}

// isWebPort takes zero, the port of a lookup, for one.
func isWebPort(port int) bool { return port == 0 || slices.Contains(webPorts, v1alpha1.Port(port)) }

func allowAddress(t target, visit client.Visit) string {
	return t.Action("allow") + "&" + url.Values{"host": {visit.Host}, "port": {strconv.Itoa(visit.Port)}}.Encode()
}

// allow opens a host for one sandbox. The policy is the ceiling, so it first has to offer the host.
func (c *Console) allow(ctx context.Context, r *http.Request, t target) (outcome, error) {
	host := r.URL.Query().Get("host")
	port, err := strconv.Atoi(r.URL.Query().Get("port"))
	if err != nil || !isOneHost(host) {
		return outcome{}, inputError{errors.New("the console allows one host name at a time; `paddock allow` does more")}
	}
	policy, err := t.handle.Policy(ctx)
	// Someone who may not read the policy can still ask for what it offers, and a refusal says who can offer more.
	if err != nil && !apierrors.IsForbidden(err) {
		return outcome{}, err
	}
	needsOffer := err == nil && policy.Name != "" && !offers(&policy.Spec.Egress, host, port)
	offer := client.AllowOptions{Namespace: t.GetNamespace(), Policy: policy.Name, Domain: host, OnRequest: true}
	ports := "ports 80 and 443"
	if !isWebPort(port) {
		offer.Ports, ports = []int{port}, fmt.Sprintf("port %d", port)
	}
	// It always asks, because the sandbox can move another host's row under the pointer.
	const withOffer = "with-offer"
	q := question{Title: "Allow " + host + " for " + t.GetName() + "?", Harmless: true}
	switch {
	case needsOffer && r.URL.Query().Get("confirmed") != withOffer:
		q.Button, q.Answer = "Offer it and allow it", withOffer
		q.Text = fmt.Sprintf("The policy `%s` does not offer this yet. It will be changed to offer `%s` on %s, on request. "+
			"Another sandbox under that policy gets that only if its owner asks for the host, or has already asked.", policy.Name, host, ports)
		return ask(q)
	case !confirmed(r):
		q.Button, q.Text = "Allow", "This sandbox alone gets the host, on the ports that its policy offers. The policy stays as it is."
		return ask(q)
	case needsOffer:
		if err := c.options.SDK.Allow(ctx, offer); err != nil {
			return outcome{}, err
		}
	}
	if err := t.handle.Allow(ctx, host); err != nil {
		return outcome{}, err
	}
	return done(fmt.Sprintf("`%s` is allowed for %s, on the ports that its policy offers.", host, t.GetName()))
}

// offers reports whether a claim that asks for the host gets it on this port. Port zero stands for any.
func offers(egress *v1alpha1.Egress, host string, port int) bool {
	return egress.PublicInternet || egress.OnRequest.PublicInternet ||
		slices.ContainsFunc(slices.Concat(egress.Domains, egress.OnRequest.Domains), func(rule v1alpha1.DomainRule) bool {
			hasPort := port == 0 || slices.Contains(rule.Ports, v1alpha1.Port(port)) || (len(rule.Ports) == 0 && isWebPort(port))
			return hasPort && egresswire.Covers(strings.ToLower(strings.TrimSuffix(rule.Name, ".")), host)
		})
}
