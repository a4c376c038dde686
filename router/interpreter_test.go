package router

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// trafficHeaders name a port, with the traffic token alone.
func (c created) trafficHeaders(port string) []string {
	return []string{"E2b-Sandbox-Id", c.SandboxID, "E2b-Sandbox-Port", port, "E2b-Traffic-Access-Token", c.TrafficAccessToken}
}

func TestOnlyTheAccessTokenRunsCode(t *testing.T) {
	r := startReplica(t)
	b := newBackend(t, r)
	box, other := b.obtain("POST /sandboxes"), b.obtain("POST /sandboxes")
	b.expect("POST /execute", `200 guest /paddock/interpreter/execute for paddock:key:backend as "" with ""`, box.headers("E2b-Sandbox-Port", "49999")...)
	for request, want := range map[string]string{
		"GET /health":                      "200 guest /paddock/interpreter/health",
		"POST /contexts":                   "200 guest /paddock/interpreter/contexts",
		"POST /contexts/a-1/restart":       "200 guest /paddock/interpreter/contexts/a-1/restart",
		"DELETE /contexts/a-1":             "200 guest /paddock/interpreter/contexts/a-1",
		"POST /execute":                    "401 access token",
		"POST /contexts/../execute":        "401 access token",
		"POST /contexts/..%2Fexecute":      "401 access token",
		"POST /../v1/exec":                 "401 access token",
		"GET " + box.link("a", "read", ""): "401 access token",
	} {
		b.expect(request, want, box.trafficHeaders("49999")...)
	}
	b.expect("POST /process.Process/Start", "401 access token", box.trafficHeaders("49983")...)
	b.expect("POST /execute", "401 access token", append(box.trafficHeaders("49999"), "X-Access-Token", box.TrafficAccessToken)...)
	b.expect("GET /contexts", "401 traffic token", created{SandboxID: box.SandboxID, TrafficAccessToken: other.TrafficAccessToken}.trafficHeaders("49999")...)

	// On any other port the traffic token reaches the user's own server, and never the guest.
	b.expect("GET /", "200 hello", box.trafficHeaders(r.port)...)
	b.expect("GET /", "400 from 1 to 65535", box.trafficHeaders("0")...)
	b.expect("POST /execute", "403 commands and files", box.trafficHeaders(b.guestPort)...)
}

func TestTheInterpretersTemplateHasE2BsNameToo(t *testing.T) {
	b := newBackend(t, startReplica(t))
	b.expect("GET /templates/aliases/code-interpreter-v1", "404 not found")
	template := &extensions.SandboxTemplate{ObjectMeta: b.meta("code-interpreter")}
	template.Annotations, template.Spec.PodTemplate.Spec = map[string]string{api.AnnotationGuest: api.GuestInject}, podSpec()
	check(t, cluster.Client.Create(ctx, template))
	b.await(`POST /sandboxes {"templateID":"code-interpreter-v1"}`, `201 "templateID":"code-interpreter"`)
	b.expect("GET /v2/sandboxes?template=code-interpreter-v1", "200 sandboxID")
}

func TestCallsAreTimedByRouteAndStatus(t *testing.T) {
	r := startReplica(t)
	b := newBackend(t, r)
	b.obtain("POST /sandboxes")
	b.expect("GET /sandboxes/made-up", "404 not found")
	b.expect("GET /made-up", "501 does not serve")
	b.expect("POST /sandboxes", "401 API key", "X-API-Key", "made-up")
	testenv.Eventually(t, func() error {
		_, metrics := get("http://" + r.health + "/metrics")
		for _, labels := range []string{
			`call="POST /sandboxes",status="201"`, `call="POST /sandboxes",status="401"`,
			`call="GET /sandboxes/{id}",status="404"`, `call="unknown",status="501"`,
		} {
			if !strings.Contains(metrics, "paddock_router_api_call_seconds_count{"+labels+"} 1\n") || strings.Contains(metrics, "made-up") {
				return fmt.Errorf("want one call with %s, and nothing that a caller chose, in %s", labels, metrics)
			}
		}
		return nil
	})
}
