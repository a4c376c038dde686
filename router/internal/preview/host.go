// Package preview has the rules by which a sandbox's port is a web origin of its own: its host name, its link and
// cookie, and what keeps one preview from another in a visitor's browser.
package preview

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ViaPublic marks a visitor with no credential, in the audit log and in the header that the sandbox gets.
const ViaPublic = "public"

// maxDomain leaves room in a host name's 253 characters for "65535-", an ID and a dot.
const maxDomain = 253 - 39

// hostLabel allows one spelling of each port, so that a server has one origin.
var hostLabel = regexp.MustCompile(`^([1-9][0-9]{0,4})-([0-9a-f]{32})$`)

// Domain is the name under which previews are served, with the port that browsers use if that is not the usual one.
// It is empty in a cluster that serves none.
type Domain string

// ParseDomain checks an operator's choice.
func ParseDomain(text string) (Domain, error) {
	name, port, hasPort := strings.Cut(text, ":")
	if _, err := netip.ParseAddr(name); err == nil || len(name) > maxDomain || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf(
			"give a domain name in lower case of at most %d characters, such as previews.example.com, with no scheme and no *",
			maxDomain)
	}
	if number, err := strconv.ParseUint(port, 10, 16); hasPort && (err != nil || number == 0 || port[0] == '0') {
		return "", errors.New("the port after the domain must be a number from 1 to 65535")
	}
	// A browser leaves its scheme's usual port out of an origin.
	if usual := map[string]string{"http": "80", "https": "443"}; port == usual[Domain(name).Scheme()] {
		return Domain(name), nil
	}
	return Domain(text), nil
}

func (d Domain) name() string {
	name, _, _ := strings.Cut(string(d), ":")
	return name
}

// Scheme is https, except under localhost, which browsers trust without a certificate.
func (d Domain) Scheme() string {
	if strings.HasSuffix("."+d.name(), ".localhost") {
		return "http"
	}
	return "https"
}

// Subdomain returns the part of a Host header before the domain. It accepts every spelling that a gateway may treat as
// the same name, so that no request for a preview falls through to the router's own API.
func (d Domain) Subdomain(host string) (subdomain string, ok bool) {
	if d == "" {
		return "", false
	}
	name, _, _ := strings.Cut(strings.ToLower(host), ":")
	return strings.CutSuffix(strings.TrimRight(name, "."), "."+d.name())
}

// Site is one port of one sandbox.
type Site struct {
	Domain Domain
	// ID is the UID of the sandbox's claim, or its own if it has none, without hyphens.
	ID   string
	Port uint16
}

// Site reads a subdomain of the form <port>-<id>.
func (d Domain) Site(subdomain string) (Site, bool) {
	parts := hostLabel.FindStringSubmatch(subdomain)
	if parts == nil {
		return Site{}, false
	}
	port, err := strconv.ParseUint(parts[1], 10, 16)
	return Site{d, parts[2], uint16(port)}, err == nil
}

// Host is what a browser sends in the header Host.
func (s Site) Host() string { return fmt.Sprintf("%d-%s.%s", s.Port, s.ID, s.Domain) }

// Origin is what a browser sends in the header Origin.
func (s Site) Origin() string { return s.Domain.Scheme() + "://" + s.Host() }
