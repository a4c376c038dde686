package secrets

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/api"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/egresssecret"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

var useCases = []suite.Case{{
	Name:      "secret-reaches-its-host",
	Behaviour: "A claim that asks for a secret is warm. Its commands have a placeholder and trust egress, and the host gets the value.",
	Run: func(t *suite.T) {
		s := shared.Get(t)
		t.Expect(slices.Contains(s.spares, s.holder.Name()), "the claim to get a spare", "%s, which is none of %v", s.holder.Name(), s.spares)
		variables := fixture.Run(t, s.holder, "env")
		t.Expect(strings.Contains(variables, "KEY="+egresswire.Placeholder(key)+"\n") && !strings.Contains(variables, s.value),
			"the environment to have the placeholder, and not the value", "%s", variables)
		expect(t, s.holder, bearing(key), hidden(s.value))
	},
}, {
	Name:      "secret-follows-its-object",
	Behaviour: "A missing Secret fails closed. A new one, a new value and a deletion each reach a running sandbox.",
	Run: func(t *suite.T) {
		// The two values differ in length, which is all that the echo shows of them.
		const first, second = "the-first-value", "the-second-and-longer-value"
		s := shared.Get(t)
		t.Join(s.holder.Namespace())
		secret := newSecret(t, changing, first)
		expect(t, s.holder, bearing(changing), `^403 SecretUnavailable`)
		t.Create(secret)
		await(t, s.holder, bearing(changing), hidden(first))
		t.Patch(secret, `{"stringData":{%q:%q}}`, egresssecret.ValueKey, second)
		await(t, s.holder, bearing(changing), hidden(second))
		t.Delete(secret)
		await(t, s.holder, bearing(changing), `^403 SecretUnavailable`)
	},
}, {
	Name:      "secret-needs-namespace-grant",
	Behaviour: "Egress cannot use a Secret until its namespace has let it read Secrets.",
	Run: func(t *suite.T) {
		pool, value := offer(t, 0)
		sandbox := claim(t, pool, sdk.Network{Secrets: []string{key}})
		// Either answer shows that egress has the policy.
		await(t, sandbox, bearing(key), `^(200|403 Secret)`)
		expect(t, sandbox, bearing(key), `(?s)^403 SecretUnavailable.*does not let egress read`)
		t.Create(grant(t))
		await(t, sandbox, bearing(key), hidden(value))
	},
}, {
	Name:      "path-rules-allow-only-their-requests",
	Behaviour: "GET works on and below a rule's path. POST, a sibling path and each spelling of .. get 403 with the rule's name.",
	Run: func(t *suite.T) {
		s, r := shared.Get(t), bearing(key)
		const refused = `(?s)^403 PathNotAllowed.*read-echo`
		r.Path = echoPath + "/below"
		expect(t, s.holder, r, hidden(s.value))
		for _, suffix := range []string{"2", "/../other", "/%2e%2e/other", "/.%2E/other", "/..%2fother", "/%252e%252e/other"} {
			r.Path = echoPath + suffix
			expect(t, s.holder, r, refused)
		}
		r.Method, r.Path = http.MethodPost, echoPath
		expect(t, s.holder, r, refused)
	},
}, {
	Name:      "identity-names-the-caller",
	Behaviour: "The host gets a token that names the calling sandbox in place of a forged one, and its echo lacks the signature.",
	Run: func(t *suite.T) {
		s, token := shared.Get(t), `eyJ[-\w]+\.([-\w]+)\.\*{86}`
		for _, sandbox := range []*sdk.Sandbox{s.holder, s.neighbour} {
			answer := expect(t, sandbox, request{Headers: map[string]string{api.HeaderIdentity: "forged"}}, token)
			claims, err := base64.RawURLEncoding.DecodeString(regexp.MustCompile(token).FindStringSubmatch(answer)[1])
			t.Must(err, "decode the token")
			subject := `"sub":"` + sandbox.Namespace() + "/" + sandbox.Name() + `"`
			t.Expect(strings.Contains(string(claims), subject) && !strings.Contains(answer, "forged"), "one token, with "+subject, "%s in %s", claims, answer)
		}
	},
}}
