package core

import (
	"net/http"

	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const fixAccess = "Check that this is Paddock's router, that nothing in front of it adds credentials, and that no ClusterRoleBinding lets everyone claim."

var accessCases = []suite.Case{{
	Name:      "router-needs-credentials",
	Behaviour: "A request with no credentials or a false token gets 401.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixAccess,
	Run: func(t *suite.T) {
		route := fixture.To(fixture.Python.Get(t))
		route.Get(t, "/").Expect(t, http.StatusOK, "the kubeconfig's identity")
		route.Anonymous().Get(t, "/").Expect(t, http.StatusUnauthorized, "a request with no credentials")
		route.As("not-a-token").Get(t, "/").Expect(t, http.StatusUnauthorized, "a false token")
	},
}, {
	Name:      "router-refuses-other-namespace",
	Behaviour: "Another namespace's service account gets 403, while one with the same role in the sandbox's namespace gets in.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixAccess,
	Run: func(t *suite.T) {
		route := fixture.To(fixture.Python.Get(t))
		outsider := fixture.TenantToken(t, t.Namespace(), "agent")
		fixture.AwaitRoute(t, route.As(fixture.TenantToken(t, route.Namespace, "agent")))
		route.As(outsider).Get(t, "/").Expect(t, http.StatusForbidden, "another namespace's service account")
	},
}, {
	Name:      "router-refuses-spare",
	Behaviour: "A pool's spare gets no requests until it is claimed.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixAccess,
	Run: func(t *suite.T) {
		pool := fixture.Fill(t, fixture.GuestTemplate(t, t.Options.Images.Busybox), 1)
		route := fixture.Route{Namespace: pool.Namespace, Name: spareOf(t, pool).Name}
		route.Get(t, "/").Expect(t, http.StatusForbidden, "a request to a spare")
		fixture.Acquire(t, fixture.Claim(pool, "claim"))
		fixture.AwaitRoute(t, route)
	},
}}
