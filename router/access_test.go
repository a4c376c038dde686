package router

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	unauthenticated = "401 Unauthenticated"
	forbidden       = "403 Forbidden"
)

func TestWhoReachesWhat(t *testing.T) {
	n := newTenant(t)
	n.running("claimed", claimedBy("claim"))
	n.running("bare")
	n.running("other")
	n.running("spare", spare)
	r := startReplica(t)
	names := []string{"claimed", "bare", "other", "spare", "missing"}
	all := func(want string) []string { return []string{want, want, want, want, want} }
	for who, c := range map[string]struct {
		token string
		want  []string
	}{
		"no token":          {"", all(unauthenticated)},
		"bad token":         {"nonsense", all(unauthenticated)},
		"bad assertion":     {routerwire.AssertionPrefix + "nonsense", all(unauthenticated)},
		"no role":           {n.account("idle").token, all(forbidden)},
		"another namespace": {newTenant(t).account("neighbour", claimRule, proxyRule()).token, all(forbidden)},
		"claims":            {n.account("claimer", claimRule).token, []string{"hello", forbidden, forbidden, forbidden, forbidden}},
		"proxy to one":      {n.account("one", proxyRule("bare")).token, []string{forbidden, "hello", forbidden, forbidden, forbidden}},
		"proxy to all":      {n.account("all", proxyRule()).token, []string{"hello", "hello", "hello", "403 Unclaimed", "502 NotFound"}},
	} {
		refusals := map[string]bool{}
		for i, name := range names {
			got := r.send(call{in: n, name: name, token: c.token})
			if !strings.HasPrefix(got, c.want[i]) {
				t.Errorf("%s, %s: got %q, want %q", who, name, got, c.want[i])
			}
			if c.want[i] == forbidden {
				refusals[strings.Replace(got, "sandbox "+name+" ", "", 1)] = true
			}
		}
		if len(refusals) > 1 {
			t.Errorf("%s can tell sandboxes apart by their refusals: %v", who, refusals)
		}
	}
}

func TestANewRoleTakesEffect(t *testing.T) {
	n := newTenant(t)
	n.running("box")
	r, a := startReplica(t), n.account("late")
	r.expect(call{in: n, name: "box", token: a.token}, forbidden)
	n.grant(a.user, proxyRule())
	r.await(call{in: n, name: "box", token: a.token}, "hello")
}

func TestClaimedSandboxesCostTwoReviewsInAll(t *testing.T) {
	n := newTenant(t)
	token := n.account("claimer", claimRule).token
	for i := range 5 {
		n.running(fmt.Sprint("box", i), claimedBy("claim"))
	}
	r := startReplica(t)
	before := r.apiCalls.Load()
	for i := range 20 {
		r.expect(call{in: n, name: fmt.Sprint("box", i%5), token: token}, "hello")
	}
	if calls := r.apiCalls.Load() - before; calls < 2 || calls > 4 { // A stalled machine may renew both once.
		t.Errorf("%d API calls", calls)
	}
}

func TestClientCertificates(t *testing.T) {
	n := newTenant(t)
	n.running("box")
	n.grant("ada", proxyRule())
	r := startReplica(t)
	for _, c := range []struct {
		user envtest.User
		want string
	}{
		{envtest.User{Name: "ada"}, "hello"},
		{envtest.User{Name: "bob"}, forbidden},
		{envtest.User{Name: "bob", Groups: []string{"system:masters"}}, "hello"},
	} {
		user, err := cluster.Env.AddUser(c.user, nil)
		check(t, err)
		cert, err := tls.X509KeyPair(user.Config().CertData, user.Config().KeyData)
		check(t, err)
		token, err := routerwire.Sign(cert, time.Now())
		check(t, err)
		r.await(call{in: n, name: "box", token: token}, c.want) // The API server publishes its CA soon after it starts.
	}
}

func TestPortForwardOptIn(t *testing.T) {
	open, closed := newTenant(t, api.LabelRouterPortForward), newTenant(t)
	open.running("claimed", claimedBy("claim"))
	open.running("bare")
	open.running("spare", spare)
	closed.running("claimed", claimedBy("claim"))
	r := startReplica(t)
	r.expect(call{in: open, name: "claimed"}, "hello")
	r.expect(call{in: open, name: "bare"}, forbidden)
	r.expect(call{in: open, name: "spare"}, forbidden)
	r.expect(call{in: closed, name: "claimed"}, unauthenticated)
	r.expect(call{in: open, name: "claimed", token: open.account("idle").token}, forbidden)
	for _, credential := range []string{"Bearer nonsense", "Basic YTpi", ""} {
		r.expect(call{in: open, name: "claimed", headers: map[string]string{"Authorization": credential}}, unauthenticated)
	}

	namespace := &corev1.Namespace{}
	namespace.Name = open.name
	check(t, cluster.Client.Update(ctx, namespace))
	r.await(call{in: open, name: "claimed"}, unauthenticated)
}

func TestPodIdentityOptIn(t *testing.T) {
	open, closed := newTenant(t, api.LabelRouterPodIdentity), newTenant(t)
	box := open.running("box", claimedBy("claim"))
	closed.running("box", claimedBy("claim"))
	closed.grant(open.account("agent", claimRule).user, claimRule)
	agent := func(p *corev1.Pod) { p.Spec.ServiceAccountName = "agent" }
	first := open.pod("agent", "127.0.1.1", agent)
	open.pod("idle", "127.0.1.2")
	open.pod("labelled", "127.0.1.3", agent, func(p *corev1.Pod) { p.Labels = map[string]string{api.LabelSandbox: "true"} })
	open.pod("owned", "127.0.1.4", agent, of(box), func(p *corev1.Pod) { p.Labels = nil })
	open.pod("host", "127.0.1.5", agent, func(p *corev1.Pod) { p.Spec.HostNetwork = true })
	open.pod("twin-a", "127.0.1.6", agent)
	open.pod("twin-b", "127.0.1.6", agent)
	open.pod("dead", "127.0.1.7", agent, failed)
	open.pod("departed", "127.0.1.8", failed)
	open.pod("heir", "127.0.1.8", agent)
	r := startReplica(t)
	for i, want := range []string{
		"hello", forbidden, unauthenticated, unauthenticated, unauthenticated, unauthenticated, unauthenticated, "hello", unauthenticated,
	} {
		r.expect(call{in: open, name: "box", from: fmt.Sprint("127.0.1.", i+1)}, want)
	}
	r.expect(call{in: closed, name: "box", from: "127.0.1.1"}, unauthenticated)
	r.expect(call{in: open, name: "box", from: "127.0.1.1", token: "nonsense"}, unauthenticated)
	r.expect(call{in: open, name: "box", from: "127.0.1.9", headers: map[string]string{"X-Forwarded-For": "127.0.1.1"}}, unauthenticated)

	check(t, cluster.Client.Delete(ctx, first))
	r.await(call{in: open, name: "box", from: "127.0.1.1"}, unauthenticated)
}

func TestARefusalIsJSONWithAChallenge(t *testing.T) {
	n := newTenant(t)
	r := startReplica(t)
	resp, err := http.DefaultClient.Do(call{in: n, name: "box"}.request(r.traffic, r.port, strings.NewReader("body")))
	check(t, err)
	defer resp.Body.Close()
	if resp.Header.Get("WWW-Authenticate") != "Bearer" || resp.Header.Get("Content-Type") != "application/json" ||
		!strings.Contains(routerwire.ReadError(resp).Detail, "Authorization: Bearer") {
		t.Errorf("got %v", resp)
	}
}

func TestTrustedGateways(t *testing.T) {
	edge, closed := newTenant(t), newTenant(t)
	open, pods := newTenant(t, api.LabelRouterTrustedGateway), newTenant(t, api.LabelRouterPodIdentity)
	for _, n := range []tenant{open, closed, pods} {
		n.running("box")
	}
	open.running("spare", spare)
	user := edge.account("gateway").user
	pods.grant(user, proxyRule())
	open.grant(open.account("gateway").user, proxyRule())
	gateway := func(p *corev1.Pod) { p.Spec.ServiceAccountName = "gateway" }
	edge.pod("gateway", "127.0.3.1", gateway)
	edge.pod("other", "127.0.3.2")
	open.pod("namesake", "127.0.3.3", gateway)
	edge.pod("sandbox", "127.0.3.4", gateway, of(edge.sandbox("sandbox")))
	r := startReplica(t, "--trusted-gateway="+edge.name+"/gateway", "--trusted-gateway=elsewhere/gateway")
	r.port = listen(t, "127.0.0.1:0", func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.Header.Get(guestwire.HeaderCallerVia), " ", req.Header.Get(guestwire.HeaderCaller))
	})
	r.expect(call{in: open, name: "box", from: "127.0.3.1"}, "gateway "+user)
	r.expect(call{in: open, name: "spare", from: "127.0.3.1"}, "403 Unclaimed")
	r.expect(call{in: open, name: "box", from: "127.0.3.1", token: "nonsense"}, unauthenticated)
	r.expect(call{in: closed, name: "box", from: "127.0.3.1"}, unauthenticated)
	r.expect(call{in: pods, name: "box", from: "127.0.3.1"}, forbidden)
	for _, from := range []string{"127.0.3.2", "127.0.3.3", "127.0.3.4"} {
		r.expect(call{in: open, name: "box", from: from}, unauthenticated)
	}
}
