package e2b

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/clients/e2bclient"
)

var keyCases = []suite.Case{{
	Name:      "other-namespace-learns-nothing",
	Behaviour: "A key of another namespace gets the same answer for a sandbox that exists as for one that does not, and lists none.",
	Run: func(t *suite.T) {
		owner, _ := withPool(t, 1)
		sandbox, stranger := owner.create(e2bclient.Order{}), newUser(t, t.NewNamespace())
		absent := e2bclient.Sandbox{ID: strings.Repeat("0", len(sandbox.ID))}
		for _, call := range []string{"GET ", "GET /metrics", "POST /connect", "POST /timeout", "POST /pause", "POST /fork", "POST /snapshots", "PUT /network", "DELETE "} {
			method, path, _ := strings.Cut(call, " ")
			ask := func(about e2bclient.Sandbox) error {
				return stranger.Call(t.Ctx, method, about.Path()+path, map[string]int{"timeout": 1}, nil)
			}
			answer := ask(sandbox)
			expectRefused(t, "a stranger's "+call, answer, http.StatusNotFound, "the sandbox was not found")
			suite.Equal(t, "the answer to "+call, fmt.Sprint(answer), fmt.Sprint(ask(absent)))
		}
		var listed []e2bclient.Sandbox
		stranger.call(http.MethodGet, "/v2/sandboxes", nil, &listed)
		suite.Equal(t, "the number of sandboxes that the stranger lists", len(listed), 0)
		suite.Equal(t, "the owner's command", owner.run(sandbox, "echo", "unharmed"), "unharmed")
	},
}, {
	Name:      "deleted-key-stops-working",
	Behaviour: "Once a key is deleted, neither it nor the token that it was given for a sandbox is accepted.",
	Run: func(t *suite.T) {
		u, _ := withPool(t, 1)
		sandbox := u.create(e2bclient.Order{})
		u.run(sandbox, "true")
		t.Delete(u.key)
		t.Eventually("401 for the key", func() error {
			return refused(u.Call(t.Ctx, http.MethodGet, sandbox.Path(), nil, nil), http.StatusUnauthorized, "")
		})
		t.Eventually("401 for the token", func() error {
			_, err := u.Run(t.Ctx, sandbox, io.Discard, "true")
			return refused(err, http.StatusUnauthorized, "")
		})
	},
}}
