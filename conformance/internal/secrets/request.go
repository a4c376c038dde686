package secrets

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

//go:embed ask.py
var askSource string

// request is what ask.py sends through a CONNECT tunnel. By default it is a GET of echoPath on the echo host.
type request struct {
	// Host is the target of the tunnel. ServerName, if set, replaces it in the TLS handshake. Plain sends HTTP with no
	// TLS.
	Host, ServerName string
	Plain            bool
	Method, Path     string
	Headers          map[string]string
}

// bearing returns a request that has a secret's placeholder as its bearer token.
func bearing(secret string) request {
	return request{Headers: map[string]string{"Authorization": "Bearer " + egresswire.Placeholder(secret)}}
}

// hidden returns a pattern for an echoed request whose bearer token is masked by as many stars as value is long. Egress
// masks only the real value, so a match shows that the host received it.
func hidden(value string) string { return fmt.Sprintf(`(?s)^200 -\n.*Bearer \*{%d}[^*]`, len(value)) }

// ask sends a request from the sandbox. It returns the status, egress's reason for a refusal, the headers and the body.
func ask(t *suite.T, sandbox *sdk.Sandbox, r request) string {
	r.Host, r.Method, r.Path = cmp.Or(r.Host, echoHost(t)), cmp.Or(r.Method, http.MethodGet), cmp.Or(r.Path, echoPath)
	text, err := json.Marshal(r)
	t.Must(err, "describe a request")
	return fixture.Run(t, sandbox, "python3", "-c", askSource, string(text))
}

// expect checks once that the answer matches pattern. await retries until it does.
func expect(t *suite.T, sandbox *sdk.Sandbox, r request, pattern string) (answer string) {
	answer = ask(t, sandbox, r)
	t.Expect(regexp.MustCompile(pattern).MatchString(answer), fmt.Sprintf("the answer to %+v to match %s", r, pattern), "%s", answer)
	return answer
}

func await(t *suite.T, sandbox *sdk.Sandbox, r request, pattern string) {
	t.Eventually(fmt.Sprintf("the answer to %+v to match %s", r, pattern), func() error {
		if answer := ask(t, sandbox, r); !regexp.MustCompile(pattern).MatchString(answer) {
			return errors.New(answer)
		}
		return nil
	})
}
