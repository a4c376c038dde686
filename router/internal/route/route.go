// Package route reads from a request where its sender wants it to go.
package route

import (
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Route is a request's destination. It is well formed, and nothing more:
// the sandbox may not exist and the caller may have no right to it.
type Route struct {
	Namespace string
	Name      string
	Port      uint16
	// OwnServer means that the request is for the user's server on that port, never for the guest.
	OwnServer bool
	// Passive means that the request neither wakes the sandbox nor counts as use.
	Passive bool
	// UID is empty unless the caller insists on one Sandbox object.
	UID string
	// Timeout is how long the sandbox may take to begin its response.
	Timeout time.Duration
	// Target is the path and query for the sandbox, exactly as they were sent.
	Target string
	// ClaimUID is empty unless the caller insists on one claim.
	ClaimUID string
	// KnownLoss, unless nil, is the latest loss of memory or files that the caller knows of. The request is refused if
	// there has been a later one. The zero time means that the caller knows of none.
	KnownLoss *time.Time
	// NeverGuest is set for a caller who may not run commands. It implies OwnServer, and also refuses the guest's own
	// ports.
	NeverGuest bool
	// Host, unless empty, is the header Host that the server gets.
	Host string
}

// The routing headers in canonical form, which spares an allocation per lookup.
var (
	headerID        = http.CanonicalHeaderKey(routerwire.HeaderID)
	headerNamespace = http.CanonicalHeaderKey(routerwire.HeaderNamespace)
	headerPort      = http.CanonicalHeaderKey(routerwire.HeaderPort)
	headerUID       = http.CanonicalHeaderKey(routerwire.HeaderUID)
	headerClaimUID  = http.CanonicalHeaderKey(routerwire.HeaderClaimUID)
	headerKnownLoss = http.CanonicalHeaderKey(routerwire.HeaderKnownLoss)
	headerOwnServer = http.CanonicalHeaderKey(routerwire.HeaderOwnServer)
	headerPassive   = http.CanonicalHeaderKey(routerwire.HeaderPassive)
	headerPodIP     = http.CanonicalHeaderKey(routerwire.HeaderPodIP)
	headerTimeout   = http.CanonicalHeaderKey(routerwire.HeaderTimeout)

	routingHeaders = []string{
		headerID, headerNamespace, headerPort, headerUID, headerClaimUID, headerKnownLoss,
		headerOwnServer, headerPassive, headerPodIP, headerTimeout,
	}
)

// StripHeaders removes the headers that are meant for the router.
func StripHeaders(h http.Header) {
	for _, name := range routingHeaders {
		delete(h, name)
	}
}

// Parser turns requests into Routes.
type Parser struct {
	// PathPrefix, unless empty, turns on <prefix>/<namespace>/<id>/<port>/....
	PathPrefix string
	MaxTimeout time.Duration
}

// Parse reads the route from the headers or, when they name no sandbox, from the path.
func (p Parser) Parse(r *http.Request) (Route, error) {
	for _, name := range routingHeaders {
		if len(r.Header[name]) > 1 {
			return Route{}, badRequest("send %s only once", name)
		}
	}
	if err := checkPodIP(r.Header.Get(headerPodIP)); err != nil {
		return Route{}, err
	}
	target, err := rawTarget(r)
	if err != nil {
		return Route{}, err
	}
	var route Route
	if r.Header.Get(headerID) != "" {
		route, err = fromHeaders(r.Header, target)
	} else {
		route, err = p.fromPath(target)
	}
	if err == nil {
		route.KnownLoss, err = parseKnownLoss(r.Header.Get(headerKnownLoss))
	}
	route.UID, route.ClaimUID = r.Header.Get(headerUID), r.Header.Get(headerClaimUID)
	route.OwnServer = route.OwnServer || r.Header.Get(headerOwnServer) == "true"
	route.Passive = r.Header.Get(headerPassive) == "true"
	route.Timeout = p.timeout(r.Header.Get(headerTimeout))
	return route, err
}

// Complete adds the request's path and timeout to a route that did not come from the routing headers. The route's
// existing Target becomes a prefix of the path.
func (p Parser) Complete(r *http.Request, route Route) (Route, error) {
	target, err := rawTarget(r)
	route.Target += target
	route.Timeout = p.timeout(r.Header.Get(headerTimeout))
	return route, err
}

func fromHeaders(h http.Header, target string) (Route, error) {
	route := Route{
		Namespace: routerwire.DefaultNamespace,
		Name:      h.Get(headerID),
		Port:      routerwire.DefaultPort,
		Target:    target,
	}
	if namespace := h.Get(headerNamespace); namespace != "" {
		route.Namespace = namespace
	}
	if port := h.Get(headerPort); port != "" {
		route.Port = parsePort(port)
	}
	return route, route.check(routerwire.HeaderNamespace, routerwire.HeaderID, routerwire.HeaderPort)
}

const labelRule = "%s must be 1 to 63 lower-case letters, digits or hyphens, with no hyphen at either end"

// check validates the route. Its arguments are what error messages call the three fields.
func (r Route) check(namespace, name, port string) error {
	switch {
	case !isDNSLabel(r.Name):
		return badRequest(labelRule, name)
	case !isDNSLabel(r.Namespace):
		return badRequest(labelRule, namespace)
	case r.Port == 0:
		return badRequest("%s must be a number from 1 to 65535", port)
	}
	return nil
}

// isDNSLabel applies Kubernetes' rule without its regular expression, which would otherwise run twice for each request.
func isDNSLabel(s string) bool {
	if s == "" || len(s) > 63 || s[0] == '-' || s[len(s)-1] == '-' {
		return false
	}
	return !strings.ContainsFunc(s, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-'
	})
}

// parsePort returns 0 for anything that is not a port.
func parsePort(s string) uint16 {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

func parseKnownLoss(s string) (*time.Time, error) {
	switch s {
	case "":
		return nil, nil
	case routerwire.NoLoss:
		return &time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, s)
	if err != nil {
		return nil, badRequest("%s must be a time in RFC 3339, or %s", routerwire.HeaderKnownLoss, routerwire.NoLoss)
	}
	return &at, nil
}

func checkPodIP(s string) error {
	if s == "" {
		return nil
	}
	if ip, err := netip.ParseAddr(s); err != nil || ip.Zone() != "" || !ip.Unmap().IsGlobalUnicast() {
		return badRequest(
			"%s must be a pod's IP address; leave it out, since the router looks the address up", routerwire.HeaderPodIP)
	}
	return nil
}

// timeout ignores bad values, as agent-sandbox's router does.
func (p Parser) timeout(s string) time.Duration {
	if s == "" {
		return p.MaxTimeout
	}
	if seconds, err := strconv.ParseFloat(s, 64); err == nil && seconds > 0 && seconds < p.MaxTimeout.Seconds() {
		return time.Duration(seconds * float64(time.Second))
	}
	return p.MaxTimeout
}

func badRequest(format string, args ...any) error {
	return routerwire.Errorf(routerwire.CodeBadRequest, format, args...)
}
