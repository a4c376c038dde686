package allow

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/urlpath"
)

// Route is what a policy grants one HTTP request.
type Route struct {
	// Rule names the path rule that allows it, if the host has any.
	Rule string
	// Secrets may be added to the request. AtHost has the secrets for every path of the host, since a response might
	// echo any of them.
	Secrets, AtHost []string
	// Headers are to be set, in this order.
	Headers  []egresswire.SecretHeader
	Identity bool
}

func (p *Policy) openAt(host string, port uint16) (name string, entries []*domain) {
	name, valid := egresswire.CanonicalName(host)
	if !valid {
		return "", nil
	}
	return name, slices.DeleteFunc(p.open(name), func(d *domain) bool { return !slices.Contains(d.Ports, v1alpha1.Port(port)) })
}

// Inspects reports whether each request to a host has to pass Route.
func (p *Policy) Inspects(host string, port uint16) bool {
	if !p.InspectsAny() {
		return false
	}
	_, entries := p.openAt(host, port)
	return slices.ContainsFunc(entries, func(d *domain) bool { return d.Inspected() })
}

// Route decides on one request. Its path is as it will be sent.
func (p *Policy) Route(host string, port uint16, method, escapedPath string) (Route, *Denial) {
	if _, denial := p.Connect(host, port); denial != nil {
		return Route{}, denial
	}
	var route Route
	var rules []v1alpha1.PathRule
	name, entries := p.openAt(host, port)
	path, plain := urlpath.Segments(escapedPath)
	for _, d := range entries {
		rules = append(rules, d.Paths...)
		i := slices.IndexFunc(d.Paths, func(rule v1alpha1.PathRule) bool {
			segments, usable := d.segments[rule.Path]
			return plain && usable && allowsMethod(rule, method) && urlpath.Under(segments, path)
		})
		if i >= 0 {
			route.Rule = cmp.Or(route.Rule, d.Paths[i].Name)
		}
		// An entry's secrets apply only to the requests that this same entry allows.
		allows := i >= 0 || len(d.Paths) == 0
		route.Identity = route.Identity || (allows && d.Identity)
		for _, secret := range p.secretsOf(d) {
			if route.AtHost = append(route.AtHost, secret.Name); allows {
				route.Secrets = append(route.Secrets, secret.Name)
			}
		}
	}
	if len(rules) > 0 && route.Rule == "" {
		return Route{}, notAllowedBy(rules, name, plain)
	}
	for _, header := range p.request.headers {
		if egresswire.Covers(header.Host, name) && slices.Contains(route.Secrets, header.Secret) {
			route.Headers = append(route.Headers, header)
		}
	}
	return route, nil
}

func allowsMethod(rule v1alpha1.PathRule, method string) bool {
	return len(rule.Methods) == 0 || slices.Contains(rule.Methods, method) ||
		(method == http.MethodHead && slices.Contains(rule.Methods, http.MethodGet))
}

// maxRulesShown keeps a refusal, which is also a line of the log, short.
const maxRulesShown = 8

// notAllowedBy returns a denial that lists the host's path rules. It leaves out the request's path, because denials are
// logged and paths must not be.
func notAllowedBy(rules []v1alpha1.PathRule, name string, plain bool) *Denial {
	var shown []string
	for _, rule := range rules[:min(len(rules), maxRulesShown)] {
		shown = append(shown,
			fmt.Sprintf("%s (%s %s)", rule.Name, cmp.Or(strings.Join(rule.Methods, ", "), "any method on"), rule.Path))
	}
	if len(rules) > maxRulesShown {
		shown = append(shown, fmt.Sprintf("%d more", len(rules)-maxRulesShown))
	}
	why := "Its SandboxPolicy would need another rule."
	if !plain {
		why = "The path has a dot segment, a double slash or an escape that servers read in different ways. Write it plainly."
	}
	return Denyf(PathNotAllowed,
		"This sandbox may send %s only the requests of these rules: %s. %s", name, strings.Join(shown, "; "), why)
}
