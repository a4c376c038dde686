package isolation

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

var credentialCases = onEachRuntime("Look for a mutating webhook or policy that changes sandboxes' pods, and exempt the label paddock.dev/sandbox from it.", []suite.Case{{
	Name:      "credentials-no-token",
	Behaviour: "A sandbox has no service-account token, where an ordinary pod has one.",
	Run: func(t *suite.T) {
		sandbox := subject.Get(t)
		expectBlocked(t, sandbox, find, "/var/run/secrets/kubernetes.io/serviceaccount/token")
		isToken := func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil }
		for _, volume := range sandbox.pod.Spec.Volumes {
			t.Expect(volume.Projected == nil || !slices.ContainsFunc(volume.Projected.Sources, isToken), "no volume with a token", "the volume %s has one", volume.Name)
		}
	},
}, {
	Name:      "credentials-no-service-variables",
	Behaviour: "A sandbox's environment does not list its namespace's Services, where an ordinary pod's does.",
	Run: func(t *suite.T) {
		const script = `echo "$LISTENER_SERVICE_HOST"`
		suite.Equal(t, "LISTENER_SERVICE_HOST in the sandbox", shell(t, subject.Get(t), script), "")
		if shell(t, controls.Get(t).caller, script) == "" {
			t.NotRun("an ordinary pod has no Service variables either")
		}
	},
}, {
	Name:      "credentials-stop-at-router",
	Behaviour: "A caller's headers reach the sandbox, and its credential does not.",
	Fix:       "Check that this is Paddock's router, and that no proxy before it copies Authorization into another header.",
	Run: func(t *suite.T) {
		route := subject.Get(t).route.With(routerwire.HeaderPort, strconv.Itoa(listenerPort)).With("X-Control", "passed-on")
		token := fixture.TenantToken(t, route.Namespace, "bearer")
		for _, caller := range []fixture.Route{route, route.As(token)} {
			fixture.AwaitRoute(t, caller)
			head := caller.Get(t, "/").Expect(t, http.StatusOK, "a request to the sandbox's listener").Body
			// The failure messages leave out header values, so that no credential ends up in a report.
			t.Expect(strings.Contains(head, "passed-on"), "the header X-Control to arrive", "it did not")
			for line := range strings.Lines(head) {
				name, _, _ := strings.Cut(line, ":")
				t.Expect(!strings.EqualFold(name, "Authorization") && !strings.Contains(line, token), "no credential in the request", "one in the header %s", name)
			}
		}
	},
}, {
	Name:      "credentials-caller-is-not-forged",
	Behaviour: "The sandbox is told who called, whatever the caller claims in that header.",
	Fix:       "Check that the router comes from the same release as this suite.",
	Run: func(t *suite.T) {
		route := subject.Get(t).route.With(routerwire.HeaderPort, strconv.Itoa(listenerPort))
		route = route.As(fixture.TenantToken(t, route.Namespace, "honest")).With(guestwire.HeaderCaller, "forged")
		fixture.AwaitRoute(t, route)
		var told []string
		for line := range strings.Lines(route.Get(t, "/").Body) {
			if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, guestwire.HeaderCaller) {
				told = append(told, strings.TrimSpace(value))
			}
		}
		suite.Equal(t, guestwire.HeaderCaller, strings.Join(told, ", "), "system:serviceaccount:"+route.Namespace+":honest")
	},
}})
