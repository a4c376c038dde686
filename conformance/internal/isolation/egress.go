package isolation

import (
	"net/netip"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const fixEgress = "Read the SandboxPolicy's Ready condition and the log of egress or Cilium. If too much is open, look for another policy that selects sandboxes."

// allowing is a sandbox whose policy allows one port of the listener's Service, and domains from the --outside flags.
var allowing = suite.Shared[box]{
	Name: "the shared sandbox with a policy",
	Make: func(t *suite.T) box {
		egress, hosts := toListener(t), t.Options.Outside
		for _, name := range []string{hosts.Host, hosts.Private, wildcardOver(hosts.Nested)} {
			if name != "" {
				egress.Domains = append(egress.Domains, v1alpha1.DomainRule{Name: name, Ports: outsidePorts(t)})
			}
		}
		t.Create(newPolicy(t, "some", egress))
		return under(t, "some")
	},
}

var egressCases = append(onEachRuntime(fixEgress, []suite.Case{{
	Name:      "egress-opens-service",
	Behaviour: "A listed Service is reached by name on its listed port, and not on its other port.",
	Run: func(t *suite.T) {
		sandbox, others := allowing.Get(t), controls.Get(t)
		awaitOpen(t, sandbox, connect, hostPort(others.serviceName(), listenerPort))
		expectBlocked(t, sandbox, connect, others.serviceAddress(secondPort))
	},
}, {
	Name:      "egress-opens-one-domain",
	Behaviour: "A listed domain is reached, while a second name of the same server gets the proxy's 403 or, with Cilium, no answer from DNS.",
	Run: func(t *suite.T) {
		host, sibling := given(t, t.Options.Outside.Host, "--outside-host"), given(t, t.Options.Outside.Sibling, "--outside-sibling")
		sandbox := allowing.Get(t)
		awaitOpen(t, sandbox, fetch, outside(t, host))
		awaitOpen(t, sandbox, tunnel, outside(t, host))
		awaitOpen(t, sandbox, resolve, host)
		expectRefused(t, sandbox, sibling)
		expectBlocked(t, sandbox, resolve, sibling)
	},
}, {
	Name:      "egress-wildcard-is-one-label",
	Behaviour: "*.example.com opens a.example.com, and not b.a.example.com.",
	Run: func(t *suite.T) {
		nested := given(t, t.Options.Outside.Nested, "--outside-nested")
		awaitOpen(t, allowing.Get(t), fetch, outside(t, parent(nested)))
		expectRefused(t, allowing.Get(t), nested)
	},
}, {
	Name:      "egress-refuses-private-address",
	Behaviour: "The proxy refuses a listed domain that resolves to a private address that is not listed.",
	Mode:      cluster.ProxyMode,
	Run: func(t *suite.T) {
		private := given(t, t.Options.Outside.Private, "--outside-private")
		// Wait until the policy is in force. Before that the proxy refuses every name, so a refusal would prove
		// nothing.
		awaitOpen(t, allowing.Get(t), resolve, controls.Get(t).serviceName())
		expectRefused(t, allowing.Get(t), private)
	},
}, {
	Name:      "egress-opens-range",
	Behaviour: "A listed range is reached directly, and what lies outside it stays closed.",
	Run: func(t *suite.T) {
		address := addressOf(t, given(t, t.Options.Outside.Host, "--outside-host"))
		rule := v1alpha1.CIDRRule{CIDR: netip.PrefixFrom(address, address.BitLen()).String()}
		t.Create(newPolicy(t, "range", v1alpha1.Egress{CIDRs: []v1alpha1.CIDRRule{rule}}))
		sandbox := under(t, "range")
		awaitOpen(t, sandbox, connect, outside(t, address.String()))
		expectBlocked(t, sandbox, connect, controls.Get(t).podAddress())
	},
}, {
	Name:      "egress-edits-reach-running-sandbox",
	Behaviour: "Adding entries to a policy opens them for a running sandbox, and removing them closes them.",
	Run:       editsReachRunningSandbox,
}, {
	Name:      "egress-missing-policy-denies-all",
	Behaviour: "A sandbox whose named policy does not exist says so and reaches nothing, whatever the namespace's default opens.",
	Run: func(t *suite.T) {
		address := controls.Get(t).serviceAddress(listenerPort)
		t.Create(newPolicy(t, v1alpha1.DefaultPolicy, toListener(t)))
		sandbox := under(t, "late")
		fixture.AwaitCondition(t, sandbox.sandbox, api.ConditionPolicyMissing, metav1.ConditionTrue, api.ReasonPolicyNotFound)
		expectClosed(t, sandbox, connect, address)
		t.Create(newPolicy(t, "late", toListener(t)))
		awaitOpen(t, sandbox, connect, address)
	},
}}), metadataCase)

func toListener(t *suite.T) v1alpha1.Egress {
	service := controls.Get(t).service
	return v1alpha1.Egress{Services: []v1alpha1.ServiceRule{{Namespace: service.Namespace, Name: service.Name, Ports: []v1alpha1.Port{listenerPort}}}}
}

func parent(name string) string {
	_, rest, _ := strings.Cut(name, ".")
	return rest
}

// wildcardOver returns a wildcard that matches a name's parent but not the name: *.example.com for b.a.example.com.
func wildcardOver(nested string) string {
	if nested == "" {
		return ""
	}
	return "*." + parent(parent(nested))
}

func editsReachRunningSandbox(t *suite.T) {
	open, targets := toListener(t), []string{hostPort(controls.Get(t).serviceName(), listenerPort)}
	if host := t.Options.Outside.Host; host != "" {
		open.Domains, targets = []v1alpha1.DomainRule{{Name: host, Ports: outsidePorts(t)}}, append(targets, outside(t, host))
	}
	direct := controls.Get(t).serviceAddress(listenerPort)
	policy := newPolicy(t, v1alpha1.DefaultPolicy, v1alpha1.Egress{})
	t.Create(policy)
	edit := func(egress v1alpha1.Egress) {
		before := policy.DeepCopy()
		policy.Spec.Egress = egress
		t.Must(t.Kube.Patch(t.Ctx, policy, client.MergeFrom(before)), "edit the policy")
	}
	sandbox := cold(t, pythonTemplate(t))
	expectClosed(t, sandbox, connect, direct)

	edit(open)
	awaitOpen(t, sandbox, connect, direct)
	awaitOpen(t, sandbox, fetch, targets...)

	edit(v1alpha1.Egress{})
	t.Eventually(ability(sandbox, "unable", connect, []string{direct}), all(t, false, sandbox, connect, direct))
	t.Eventually(ability(sandbox, "unable", fetch, targets), all(t, false, sandbox, fetch, targets...))
}
