package e2b

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// secretReference is a header's value that names a secret, as E2B's Secret.fill writes it.
var secretReference = regexp.MustCompile(`^\s*(?:([-A-Za-z0-9]+) )?\$\{e2b\.secrets\.([^}]*)\}\s*$`)

// headersOf reads network.rules. Its errors never quote a value, which may be a credential.
func headersOf(field any) ([]egresswire.SecretHeader, error) {
	var rules map[string][]struct {
		Transform struct{ Headers map[string]string }
	}
	text, _ := json.Marshal(field) // It has just been decoded.
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.DisallowUnknownFields(); decoder.Decode(&rules) != nil {
		return nil, badRequest(`network.rules must have the form {"HOST": [{"transform": {"headers": {"NAME": "VALUE"}}}]}`)
	}
	var headers []egresswire.SecretHeader
	for _, host := range slices.Sorted(maps.Keys(rules)) {
		for _, rule := range rules[host] {
			for _, name := range slices.Sorted(maps.Keys(rule.Transform.Headers)) {
				// A value that was written out would be kept on the claim, for all who can list claims to read.
				parts := secretReference.FindStringSubmatch(rule.Transform.Headers[name])
				if parts == nil {
					return nil, badRequest(
						"the header %.64q for %.100q must be ${e2b.secrets.NAME}, alone or after a word such as Bearer; "+
							"store its value with `paddock secret create`", name, host)
				}
				headers = append(headers, egresswire.SecretHeader{Host: host, Name: name, Scheme: parts[1], Secret: parts[2]})
			}
		}
	}
	return headers, nil
}
