package e2b

import (
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/clients/e2bclient"
)

//go:embed reach.py
var reachSource string

const (
	open, closed = "open", "closed"
	fixNetwork   = "Read egress's log, and the claim's NetworkApplied condition. If too much is open, look for another policy that selects sandboxes."
)

var networkCases = []suite.Case{{
	Name:      "two-chats-stay-apart",
	Behaviour: "Two warm sandboxes of one namespace have their own variables and domains from their first command. Neither sees or reaches the other's.",
	Fix:       fixNetwork,
	Run:       twoChats,
}, {
	Name:      "policy-is-the-ceiling",
	Behaviour: "Asking for the internet opens nothing, a host that the policy does not offer is refused, and an offer that is withdrawn closes.",
	Fix:       fixNetwork,
	Run: func(t *suite.T) {
		host, sibling := outsideHosts(t)
		policy := setPolicy(t, v1alpha1.Egress{OnRequest: v1alpha1.EgressOffer{Domains: domains(t, host)}})
		u, _ := withPool(t, 1)
		_, err := u.Create(t.Ctx, e2bclient.Order{Network: e2bclient.Network{Allow: []string{sibling}}})
		expectRefused(t, "a host that is not offered", err, http.StatusForbidden, sibling)
		sandbox := u.create(e2bclient.Order{Internet: new(true)})
		u.expect(sandbox, host, closed)
		u.call(http.MethodPut, sandbox.Path()+"/network", e2bclient.Network{Allow: []string{host}}, nil)
		u.await(sandbox, host, open)
		err = u.Call(t.Ctx, http.MethodPut, sandbox.Path()+"/network", e2bclient.Network{Allow: []string{"0.0.0.0/0"}}, nil)
		expectRefused(t, "the whole internet", err, http.StatusForbidden, "does not offer")
		u.expect(sandbox, host, open)
		u.expect(sandbox, sibling, closed)
		t.Patch(policy, `{"spec":{"egress":{"onRequest":null}}}`)
		u.await(sandbox, host, closed)
	},
}, {
	Name:      "no-internet-from-first-command",
	Behaviour: "A sandbox that is created with no internet access reaches none of its policy's domains, while its neighbour does.",
	Fix:       fixNetwork,
	Run: func(t *suite.T) {
		host, _ := outsideHosts(t)
		setPolicy(t, v1alpha1.Egress{Domains: domains(t, host)})
		u, _ := withPool(t, 2)
		neighbour := u.create(e2bclient.Order{})
		u.await(neighbour, host, open)
		u.expect(u.create(e2bclient.Order{Internet: new(false)}), host, closed)
		u.call(http.MethodPut, neighbour.Path()+"/network", e2bclient.Network{Deny: []string{"0.0.0.0/0"}}, nil)
		u.await(neighbour, host, closed)
	},
}, {
	Name:      "settings-follow-pause-and-fork",
	Behaviour: "Under a policy that opens the public internet, a sandbox that keeps one host has just that after a pause, and so has its fork.",
	Needs:     []cluster.Feature{cluster.NodeAgent},
	Fix:       fixNetwork,
	Run: func(t *suite.T) {
		host, sibling := outsideHosts(t)
		setPolicy(t, v1alpha1.Egress{PublicInternet: true})
		u, _ := withPool(t, 2)
		u.await(u.create(e2bclient.Order{}), sibling, open)
		sandbox := u.create(e2bclient.Order{Network: e2bclient.Network{Allow: []string{host}, Deny: []string{"0.0.0.0/0"}}})
		u.pause(sandbox)
		u.resume(sandbox)
		var forks []struct{ Sandbox e2bclient.Sandbox }
		u.call(http.MethodPost, sandbox.Path()+"/fork", map[string]int{"count": 1, "timeout": 3600}, &forks)
		suite.Equal(t, "the number of forks", len(forks), 1)
		for _, each := range []e2bclient.Sandbox{sandbox, forks[0].Sandbox} {
			u.expect(each, sibling, closed)
			u.await(each, host, open)
		}
	},
}}

func twoChats(t *suite.T) {
	host, sibling := outsideHosts(t)
	hosts := []string{host, sibling}
	setPolicy(t, v1alpha1.Egress{OnRequest: v1alpha1.EgressOffer{Domains: domains(t, hosts...)}})
	u, pool := withPool(t, 2)
	spares := fixture.AwaitSpares(t, pool, 2)
	var chats []e2bclient.Sandbox
	for i, own := range hosts {
		chat := u.create(e2bclient.Order{Variables: map[string]string{fmt.Sprint("CHAT_", i): own}, Network: e2bclient.Network{Allow: []string{own}}})
		u.expect(chat, own, open)
		chats = append(chats, chat)
	}
	var claims extensions.SandboxClaimList
	t.Must(t.Kube.List(t.Ctx, &claims, client.InNamespace(t.Namespace())), "list the claims")
	for _, claim := range claims.Items {
		t.Expect(slices.Contains(spares, claim.Status.Sandbox.Name), "each chat to get a spare", "%s, which is none of %v", claim.Status.Sandbox.Name, spares)
	}
	for i, chat := range chats {
		other := chats[1-i]
		suite.Equal(t, "the chat's variables", u.run(chat, "sh", "-c", "env | grep ^CHAT_"), fmt.Sprintf("CHAT_%d=%s", i, hosts[i]))
		u.expect(chat, hosts[1-i], closed)
		_, err := u.Run(t.Ctx, e2bclient.Sandbox{ID: other.ID, Token: chat.Token}, io.Discard, "true")
		expectRefused(t, "one chat's token at the other", err, http.StatusUnauthorized, "")

		u.run(other, "sh", "-c", "python3 -m http.server 8000 >/dev/null 2>&1 &")
		server := "http://" + net.JoinHostPort(u.run(other, "python3", "-c", "import socket; print(socket.gethostbyname(socket.gethostname()))"), "8000")
		u.awaitURL(other, server, open)
		suite.Equal(t, "the other chat's server", u.run(chat, "python3", "-c", reachSource, server), closed)
	}
}

func outsideHosts(t *suite.T) (host, sibling string) {
	if t.Options.Outside.Host == "" || t.Options.Outside.Sibling == "" {
		t.NotRun("needs --outside-host and --outside-sibling")
	}
	return t.Options.Outside.Host, t.Options.Outside.Sibling
}

func domains(t *suite.T, names ...string) (rules []v1alpha1.DomainRule) {
	for _, name := range names {
		rules = append(rules, v1alpha1.DomainRule{Name: name, Ports: []v1alpha1.Port{v1alpha1.Port(t.Options.Outside.Port)}})
	}
	return rules
}

func setPolicy(t *suite.T, egress v1alpha1.Egress) *v1alpha1.SandboxPolicy {
	policy := &v1alpha1.SandboxPolicy{ObjectMeta: fixture.Named(t, v1alpha1.DefaultPolicy), Spec: v1alpha1.SandboxPolicySpec{Egress: egress}}
	t.Create(policy)
	t.Await(policy, "be in force", func() bool { return meta.IsStatusConditionTrue(policy.Status.Conditions, api.ConditionReady) })
	return policy
}

func (u user) urlOf(host string) string {
	return "http://" + net.JoinHostPort(host, strconv.Itoa(u.t.Options.Outside.Port))
}

// expect checks once that a host is open or closed to the sandbox. await retries until it is.
func (u user) expect(sandbox e2bclient.Sandbox, host, want string) {
	suite.Equal(u.t, host, u.run(sandbox, "python3", "-c", reachSource, u.urlOf(host)), want)
}

func (u user) await(sandbox e2bclient.Sandbox, host, want string) {
	u.awaitURL(sandbox, u.urlOf(host), want)
}

func (u user) awaitURL(sandbox e2bclient.Sandbox, url, want string) {
	u.t.Eventually(url+" to be "+want, func() error {
		if seen := u.run(sandbox, "python3", "-c", reachSource, url); seen != want {
			return fmt.Errorf("it is %s", seen)
		}
		return nil
	})
}
