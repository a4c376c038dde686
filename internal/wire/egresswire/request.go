package egresswire

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Everything is the entry of a Request that stands for every host outside the cluster.
const Everything = "*"

// MaxEntries is how many entries each list of a Request may have.
const MaxEntries = 128

// Request is one sandbox's own network settings, as stored in the annotation paddock.dev/network. It grants nothing by
// itself: egress opens only what the sandbox's policy offers.
//
// An entry is a host name, a wildcard, an address range or Everything. A specific entry takes precedence over
// Everything. If Allow and Deny both match by a specific entry, or both by Everything, Allow wins.
type Request struct {
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`
	// Secrets asks for secrets that the policy's onRequest entries offer. That also asks for those entries' hosts.
	Secrets []string `json:"secrets,omitempty"`
	// Headers tells egress to add secrets to requests, even if the requests do not contain the placeholders.
	Headers []SecretHeader `json:"headers,omitempty"`
}

// Canonical checks a request as a person typed it, and returns its entries in canonical form and in order.
func (r Request) Canonical() (Request, error) {
	allow, allowErr := canonicalEntries(r.Allow)
	deny, denyErr := canonicalEntries(r.Deny)
	headers, headersErr := canonicalHeaders(r.Headers)
	secrets, secretsErr := canonicalSecrets(r.Secrets, headers)
	if err := errors.Join(allowErr, denyErr, headersErr, secretsErr); err != nil {
		return Request{}, err
	}
	return Request{allow, deny, secrets, headers}, nil
}

// ParseRequest reads the annotation, which may be empty. With an error it returns a Request that denies everything.
func ParseRequest(text string) (Request, error) {
	if text == "" {
		return Request{}, nil
	}
	closed := Request{Deny: []string{Everything}}
	var typed Request
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&typed); err != nil || !json.Valid([]byte(text)) {
		return closed, fmt.Errorf(`%.100q is not JSON such as {"allow": ["example.com"], "deny": ["*"]}`, text)
	}
	request, err := typed.Canonical()
	if err != nil {
		return closed, err
	}
	return request, nil
}

// String returns the text of the annotation.
func (r Request) String() string {
	text, _ := json.Marshal(r) // Strings always encode.
	return string(text)
}

// Empty reports whether the request leaves a sandbox with just its policy.
func (r Request) Empty() bool { return len(r.Allow)+len(r.Deny)+len(r.Secrets) == 0 }

// AnswerPrefix returns the prefix of the condition message with which the controller answers an annotation of this
// text. Editing an annotation does not change an object's generation, so a client uses the prefix to tell the answer to
// its request from the answer to an earlier one.
func AnswerPrefix(text string) string {
	return fmt.Sprintf("Request %.4x: ", sha256.Sum256([]byte(text)))
}

func canonicalEntries(typed []string) ([]string, error) {
	if len(typed) > MaxEntries {
		return nil, fmt.Errorf("a sandbox may list %d hosts, not %d; use wildcards, or put them in its SandboxPolicy", MaxEntries, len(typed))
	}
	var entries []string
	for _, text := range typed {
		entry, err := canonicalEntry(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%.100q %w", text, err)
		}
		entries = append(entries, entry)
	}
	slices.Sort(entries)
	return slices.Compact(entries), nil
}

func canonicalEntry(text string) (string, error) {
	// Someone who writes 0.0.0.0/0 means the whole internet, so include IPv6 too.
	if text == Everything || text == "0.0.0.0/0" {
		return Everything, nil
	}
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()).String(), nil
	}
	if prefix, err := netip.ParsePrefix(text); err == nil && !prefix.Addr().Is4In6() {
		if prefix != prefix.Masked() {
			return "", fmt.Errorf("is ambiguous: write %s for the range, or %s for the one address", prefix.Masked(), prefix.Addr())
		}
		return prefix.String(), nil
	}
	rest, wild := strings.CutPrefix(text, "*.")
	name, valid := CanonicalName(rest)
	switch {
	case strings.ContainsAny(text, ":/"):
		return "", errors.New("is not a host or a range: write the name alone, such as example.com, since the policy decides on ports")
	case !valid || Parent(name) == "" || strings.Trim(name, "0123456789.") == "":
		return "", errors.New("is not a full host name in ASCII such as example.com, a wildcard such as *.example.com, an address, a range or *")
	case wild:
		return "*." + name, nil
	}
	return name, nil
}
