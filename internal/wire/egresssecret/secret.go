// Package egresssecret defines the format of a Kubernetes Secret that sandboxes may use through egress.
//
// The Secret itself lists the hosts that its value may be sent to. So someone who may write a policy cannot read the
// value by having it sent to a host of their own.
package egresssecret

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// ValueKey is the key of the Secret's data.
const ValueKey = "value"

// ReaderRole is the ClusterRole that a namespace binds to ReaderAccount, to let egress read its Secrets.
const ReaderRole, ReaderAccount = "paddock-egress-secrets", "paddock-egress"

// MinBytes and MaxBytes limit the length of a value. Egress masks the value in responses. A shorter value would appear
// in them by chance, and the position of the mask would then reveal it.
const MinBytes, MaxBytes = 8, 8 << 10

// DefaultHeaders are the headers in which APIs usually take credentials. Others are not allowed by default, because a
// host might store or display them.
var DefaultHeaders = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

// Secret is a value and the places where it may be put.
type Secret struct {
	Value   string
	Hosts   []Host
	Headers []string
}

// Host is a name or a wildcard, and one port.
type Host struct {
	Name string
	Port uint16
}

const httpsPort = 443

func (h Host) String() string {
	if h.Port == httpsPort {
		return h.Name
	}
	return fmt.Sprintf("%s:%d", h.Name, h.Port)
}

// Parse reads a Secret. Its errors never quote the value.
func Parse(object *corev1.Secret) (Secret, error) {
	// Trim the line break that files and `echo` end with, and the byte order mark that Windows editors add.
	secret := Secret{Value: strings.TrimSpace(strings.TrimPrefix(string(object.Data[ValueKey]), "\uFEFF")), Headers: DefaultHeaders}
	for _, text := range Fields(object.Annotations[api.AnnotationSecretHosts]) {
		host, err := parseHost(text)
		if err != nil {
			return Secret{}, err
		}
		secret.Hosts = append(secret.Hosts, host)
	}
	if headers := Fields(object.Annotations[api.AnnotationSecretHeaders]); len(headers) > 0 {
		secret.Headers = nil
		for _, name := range headers {
			if !httpguts.ValidHeaderFieldName(name) {
				return Secret{}, fmt.Errorf("%.80q is not the name of a header, such as X-Token", name)
			}
			secret.Headers = append(secret.Headers, http.CanonicalHeaderKey(name))
		}
	}
	switch {
	case len(secret.Hosts) == 0:
		return Secret{}, fmt.Errorf("it names no host; list them in its annotation %s", api.AnnotationSecretHosts)
	case len(secret.Value) < MinBytes || len(secret.Value) > MaxBytes:
		return Secret{}, fmt.Errorf("its key %q must hold from %d to %d bytes", ValueKey, MinBytes, MaxBytes)
	case !httpguts.ValidHeaderFieldValue(secret.Value):
		return Secret{}, errors.New("its value has a line break or another control character, which no header can carry; store one line of UTF-8")
	}
	return secret, nil
}

// Fields splits the list in an annotation.
func Fields(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func parseHost(text string) (Host, error) {
	name, port, hasPort := strings.Cut(text, ":")
	number := uint64(httpsPort)
	if hasPort {
		var err error
		if number, err = strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return Host{}, fmt.Errorf("the host %.100q must be a name, with a port if that is not 443, such as api.example.com:8443", text)
		}
	}
	name, err := egresswire.CanonicalDomain(name)
	return Host{name, uint16(number)}, err
}

// GoesTo reports whether the value may be sent to a port of a host. name must be canonical. If it is a wildcard, every
// host that it matches must be allowed.
func (s *Secret) GoesTo(name string, port uint16) bool {
	return slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.Port == port && egresswire.Covers(h.Name, name) })
}
