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

// request is what ask.py sends through a tunnel. By default it is a GET of the echo.
type request struct {
	// Host is the tunnel's, and ServerName the handshake's if that differs. Plain leaves the handshake out.
	Host, ServerName string
	Plain            bool
	Method, Path     string
	Headers          map[string]string
}

// bearing returns a request that has a secret's placeholder as its bearer token.
func bearing(secret string) request {
	return request{Headers: map[string]string{"Authorization": "Bearer " + egresswire.Placeholder(secret)}}
}

// hidden matches an echo in which a bearer token as long as value is overwritten. So the host has got that token.
func hidden(value string) string { return fmt.Sprintf(`(?s)^200 -\n.*Bearer \*{%d}[^*]`, len(value)) }

// ask returns the status, egress's reason if it has refused, the headers and the body.
func ask(t *suite.T, sandbox *sdk.Sandbox, r request) string {
	r.Host, r.Method, r.Path = cmp.Or(r.Host, echoHost(t)), cmp.Or(r.Method, http.MethodGet), cmp.Or(r.Path, echoPath)
	text, err := json.Marshal(r)
	t.Must(err, "describe a request")
	return fixture.Run(t, sandbox, "python3", "-c", askSource, string(text))
}

// expect tries once, where await keeps trying.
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
