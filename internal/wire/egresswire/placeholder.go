package egresswire

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
)

// PlaceholderPrefix begins every placeholder.
const PlaceholderPrefix = "paddock_secret_"

// MaxSecrets is how many secrets, and how many headers, a Request may have.
const MaxSecrets = 32

var (
	secretName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$`)
	headerWord = regexp.MustCompile(`^[-A-Za-z0-9_]{1,64}$`)
)

// Placeholder returns the text that a sandbox holds in place of a secret. Knowing it grants nothing, because egress
// decides by which sandbox is calling. It can therefore be the same in every sandbox, so the processes and files of a
// fork keep working.
func Placeholder(secret string) string { return PlaceholderPrefix + secret }

// SecretOf returns the name of the secret that a placeholder stands for. It returns false unless the whole text is one
// placeholder.
func SecretOf(text string) (string, bool) {
	name, found := strings.CutPrefix(text, PlaceholderPrefix)
	return name, found && secretName.MatchString(name)
}

// CheckSecretName refuses a name that could not be part of a placeholder.
func CheckSecretName(name string) error {
	if !secretName.MatchString(name) {
		return fmt.Errorf("%.80q is not the name of a secret: use up to 63 lower-case letters, digits, hyphens and dots", name)
	}
	return nil
}

// SecretHeader is a header that egress sets on each HTTPS request to a host.
type SecretHeader struct {
	// Host is a name or a wildcard.
	Host string `json:"host"`
	Name string `json:"name"`
	// Scheme, such as Bearer, comes before the secret's value if it is set.
	Scheme string `json:"scheme,omitempty"`
	Secret string `json:"secret"`
}

func canonicalHeaders(typed []SecretHeader) ([]SecretHeader, error) {
	if len(typed) > MaxSecrets {
		return nil, fmt.Errorf("a sandbox may have %d headers added, not %d", MaxSecrets, len(typed))
	}
	var headers []SecretHeader
	for _, header := range typed {
		host, err := CanonicalDomain(header.Host)
		if err != nil {
			return nil, err
		}
		if !headerWord.MatchString(header.Name) || (header.Scheme != "" && !headerWord.MatchString(header.Scheme)) {
			return nil, fmt.Errorf("the header %.80q and its scheme may have only letters, digits, hyphens and underscores", header.Name)
		}
		header.Host, header.Name = host, textproto.CanonicalMIMEHeaderKey(header.Name)
		headers = append(headers, header)
	}
	// A wildcard sorts before the names under it, so their headers are set last and win.
	slices.SortStableFunc(headers, func(a, b SecretHeader) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Name, b.Name)) })
	return headers, nil
}

// CanonicalDomain validates a host name or wildcard that a user typed, and returns its canonical form.
func CanonicalDomain(typed string) (string, error) {
	domain, err := canonicalEntry(strings.TrimSpace(typed))
	if _, notRange := netip.ParsePrefix(domain); err != nil || notRange == nil || domain == Everything {
		return "", fmt.Errorf("the host %.100q must be a name such as api.example.com, or a wildcard such as *.example.com", typed)
	}
	return domain, nil
}

// canonicalSecrets returns the requested secrets and those that the headers use, validated, sorted and without
// duplicates.
func canonicalSecrets(typed []string, headers []SecretHeader) ([]string, error) {
	var secrets []string
	for _, name := range typed {
		secrets = append(secrets, strings.TrimSpace(name))
	}
	for _, header := range headers {
		secrets = append(secrets, header.Secret)
	}
	for _, name := range secrets {
		if err := CheckSecretName(name); err != nil {
			return nil, err
		}
	}
	slices.Sort(secrets)
	if secrets = slices.Compact(secrets); len(secrets) > MaxSecrets {
		return nil, fmt.Errorf("a sandbox may ask for %d secrets, not %d", MaxSecrets, len(secrets))
	}
	return secrets, nil
}
