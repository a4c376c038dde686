package durability_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestKnownCallerOutlastsAPIServerOutage(t *testing.T) {
	l := newLab(t)
	b := l.newBox(t, "b")
	l.ns.Kubectl(t, "create", "serviceaccount", "caller")
	l.ns.Kubectl(t, "create", "rolebinding", "caller", "--clusterrole=agent-sandbox-router-client", "--serviceaccount="+string(l.ns)+":caller")
	token := l.ns.Kubectl(t, "create", "token", "caller")
	awaitRelease(t)
	routers := awaitRouters(t)

	// A port-forward needs the API server, so the calls come from a node. Each replica knows only its own callers.
	call := func(token string, rounds, pause int) []string {
		return strings.Fields(labtest.InLab(t, fmt.Sprintf(`for round in $(seq %d); do sleep %d; for router in %s; do
			curl -s -o /dev/null -w '%%{http_code}\n' --max-time 30 --noproxy '*' -H 'Authorization: Bearer %s' \
				-H 'X-Sandbox-Namespace: %s' -H 'X-Sandbox-ID: %s' -d '{"command":"true"}' http://$router:8080/execute || true
			done; done`, rounds, pause, routers, token, l.ns, b.Name())))
	}
	refused := func(statuses []string) error {
		if len(statuses) == 0 || strings.Count(strings.Join(statuses, " "), "200") != len(statuses) {
			return fmt.Errorf("the routers %s answer %s, want 200 each time", routers, statuses)
		}
		return nil
	}
	eventually(t, func() error { return refused(call(token, 1, 0)) })

	labtest.StopAPI(t)
	statuses := call(token, 13, 5)
	strangers := call("not-a-token", 1, 0)
	labtest.StartAPI(t)
	t.Logf("in over 65 s with no API server, the known caller got %s, and a stranger %s", statuses, strangers)
	if err := refused(statuses); err != nil {
		t.Error(err)
	}
	if strings.Contains(strings.Join(strangers, " "), "200") {
		t.Error("a stranger was let in")
	}

	// This needs the controller and the node agents to have found the API server again.
	b.sleep(t)
	// The kubelets could not report during the outage, so Kubernetes may have marked the routers' pods as not ready.
	awaitRouters(t)
	b.expectIntact(t)
}

// awaitRouters waits until the routers' Service lists every router as ready, and returns their addresses. It reads the
// pods and the endpoints themselves, because a Deployment's status can be out of date after an outage.
func awaitRouters(t *testing.T) (addresses string) {
	t.Helper()
	release := labtest.Release
	pods := release.Kubectl(t, "wait", "pods", "--selector=paddock.dev/component=router", "--for=condition=Ready", "--output=name", labtest.Patience)
	eventually(t, func() error {
		addresses = release.Kubectl(t, "get", "endpointslices", "--selector=kubernetes.io/service-name=sandbox-router-svc",
			"--output=jsonpath={.items[*].endpoints[?(@.conditions.ready==true)].addresses[0]}")
		if len(strings.Fields(addresses)) != len(strings.Fields(pods)) {
			return fmt.Errorf("the Service lists %q as ready, and the routers are %q", addresses, pods)
		}
		return nil
	})
	return addresses
}
