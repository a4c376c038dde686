package secrets

import (
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// refusal returns a case that sends a request that works, applies change to it, and expects the answer to the changed
// request to match pattern.
func refusal(change func(*request), pattern string) func(*suite.T) {
	return func(t *suite.T) {
		s, r := shared.Get(t), bearing(key)
		expect(t, s.holder, r, hidden(s.value))
		change(&r)
		expect(t, s.holder, r, pattern)
	}
}

var trickCases = []suite.Case{{
	Name:      "trick-other-host-header",
	Behaviour: "A request that names another host than its tunnel is refused.",
	Run:       refusal(func(r *request) { r.Headers["Host"] = elsewhere }, `^403 HostMismatch`),
}, {
	Name:      "trick-other-server-name",
	Behaviour: "A TLS handshake that names another host than its tunnel fails.",
	Run:       refusal(func(r *request) { r.ServerName = elsewhere }, `^failed:.* alert `),
}, {
	Name:      "trick-plain-http",
	Behaviour: "A placeholder in plain HTTP is refused.",
	Run:       refusal(func(r *request) { r.Plain = true }, `(?s)^403 SecretNotAllowed.*plain HTTP`),
}, {
	Name:      "trick-other-header",
	Behaviour: "A placeholder in a header that the Secret does not name is refused.",
	Run:       refusal(func(r *request) { r.Headers["User-Agent"] = egresswire.Placeholder(key) }, `(?s)^403 SecretNotAllowed.*User-Agent`),
}, {
	Name:      "trick-policy-names-other-host",
	Behaviour: "A policy that lists a secret for a host which the Secret does not name sends it nowhere.",
	Run:       refusal(func(r *request) { r.Host = elsewhere }, `(?s)^403 SecretNotAllowed.*does not name`),
}, {
	Name:      "trick-neighbours-placeholder",
	Behaviour: "A sandbox that may reach the host, and has not asked for the secret, cannot use its neighbour's placeholder.",
	Run: func(t *suite.T) {
		s := shared.Get(t)
		expect(t, s.neighbour, request{Headers: map[string]string{"Authorization": "Bearer its-own"}}, `(?s)^200 .*Bearer its-own`)
		expect(t, s.neighbour, bearing(key), `(?s)^403 SecretNotAllowed.*does not have the secret`)
	},
}, {
	Name:      "trick-redirect",
	Behaviour: "Egress hands a redirect to the client, and refuses the placeholder at the host that it leads to.",
	Run: func(t *suite.T) {
		s, r := shared.Get(t), bearing(key)
		r.Path = redirectPath + "?url=" + url.QueryEscape("https://"+elsewhere+echoPath)
		expect(t, s.holder, r, `(?si)^30\d -\n.*location: https://`+elsewhere)
		r.Host, r.Path = elsewhere, echoPath
		expect(t, s.holder, r, `^403 SecretNotAllowed`)
	},
}, {
	Name:      "trick-echo",
	Behaviour: "A host that repeats its request shows other text as it is, and the value as stars, also in Basic auth and if asked for gzip or a range.",
	Run: func(t *suite.T) {
		s, r := shared.Get(t), bearing(key)
		r.Headers["X-Control"], r.Headers["Accept-Encoding"], r.Headers["Range"] = "plain-to-see", "gzip, br", "bytes=0-40"
		answer := expect(t, s.holder, r, hidden(s.value))
		t.Expect(strings.Contains(answer, "plain-to-see") && !strings.Contains(answer, s.value), "the control, and not the value", "%s", answer)

		basic := func(password string) string { return base64.StdEncoding.EncodeToString([]byte("user:" + password)) }
		r.Headers["Authorization"] = "Basic " + basic(egresswire.Placeholder(key))
		answer = expect(t, s.holder, r, `(?s)^200 .*Basic \*{16}`)
		t.Expect(!strings.Contains(answer, basic(s.value)), "no value in base64", "%s", answer)
	},
}}
