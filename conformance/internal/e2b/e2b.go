// Package e2b checks the router's E2B-compatible API, as a caller who has only an API key.
package e2b

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/clients/e2bclient"
)

// Profile holds the cases of the sandbox API.
var Profile = suite.Profile{Name: "e2b", Cases: withGuest(slices.Concat(lifecycleCases, keyCases, networkCases))}

func withGuest(cases []suite.Case) []suite.Case {
	for i := range cases {
		cases[i].Needs = append(cases[i].Needs, fixture.NeedsGuest...)
		if cases[i].Fix == "" {
			cases[i].Fix = "Read the router's log. If a gateway is in between, check that it passes E2B's headers and does not buffer."
		}
	}
	return cases
}

// user is a caller of the API, with its API key.
type user struct {
	e2bclient.Client
	t   *suite.T
	key *v1alpha1.SandboxKey
}

func newUser(t *suite.T, namespace string) user {
	u := user{t: t}
	u.Client, u.key = e2bclient.New(t.Cluster.Anonymous, namespace)
	t.Create(u.key)
	t.Eventually("the router to accept the new key", func() error { return u.Call(t.Ctx, http.MethodGet, "/v2/sandboxes", nil, nil) })
	return u
}

// withPool returns a user of the case's namespace, whose only template has a full pool.
func withPool(t *suite.T, spares int) (user, *extensions.SandboxWarmPool) {
	pool := fixture.Fill(t, fixture.GuestTemplate(t, t.Options.Images.Python), spares)
	u := newUser(t, t.Namespace())
	t.Eventually("the router to know the template", func() error { return u.Call(t.Ctx, http.MethodGet, "/templates/aliases/base", nil, nil) })
	return u, pool
}

func (u user) create(order e2bclient.Order) e2bclient.Sandbox {
	order.Timeout = 3600
	sandbox, err := u.Create(u.t.Ctx, order)
	u.t.Must(err, "create a sandbox")
	return sandbox
}

func (u user) call(method, path string, body, answer any) {
	u.t.Must(u.Call(u.t.Ctx, method, path, body, answer), method+" "+path)
}

// run returns the output of a program that must succeed.
func (u user) run(sandbox e2bclient.Sandbox, program string, args ...string) string {
	var output strings.Builder
	code, err := u.Run(u.t.Ctx, sandbox, &output, program, args...)
	u.t.Must(err, "run "+program)
	u.t.Expect(code == 0, program+" to succeed", "exit code %d: %s", code, &output)
	return strings.TrimSpace(output.String())
}

// refused returns nil if err is an HTTP error with the given status whose body contains words.
func refused(err error, status int, words string) error {
	if refusal, ok := errors.AsType[*e2bclient.Refusal](err); ok && refusal.Status == status && strings.Contains(refusal.Body, words) {
		return nil
	}
	return fmt.Errorf("the answer was: %w", cmp.Or(err, errors.New("success")))
}

func expectRefused(t *suite.T, what string, err error, status int, words string) {
	err = refused(err, status, words)
	t.Expect(err == nil, fmt.Sprintf("%d with %q for %s", status, words, what), "%v", err)
}
