package isolation

import (
	"net"
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const fixFence = "Check that the CNI enforces NetworkPolicy, and that neither another policy nor controller.defaultPolicy opens this."

var networkCases = onEachRuntime(fixFence, []suite.Case{{
	Name:      "network-blocks-other-pod",
	EachNode:  true,
	Behaviour: "A warm claim's sandbox cannot reach a pod in its own namespace, directly, through a Service or through the proxy.",
	Run: func(t *suite.T) {
		sandbox, others := subject.Get(t), controls.Get(t)
		expectBlocked(t, sandbox, connect, others.podAddress(), others.serviceAddress(listenerPort))
		expectProxyRefuses(t, sandbox, fetch, others.podAddress())
		expectProxyRefuses(t, sandbox, tunnel, others.podAddress())
	},
}, {
	Name:      "network-blocks-ingress",
	EachNode:  true,
	Behaviour: "A pod in its own namespace cannot reach a warm claim's sandbox, which the router does.",
	Run:       func(t *suite.T) { expectNoIngress(t, subject.Get(t)) },
}, {
	Name:      "network-blocks-other-sandbox",
	Behaviour: "A sandbox cannot reach another, even one whose policy lets its whole namespace in.",
	Run: func(t *suite.T) {
		sandbox := subject.Get(t)
		policy := newPolicy(t, v1alpha1.DefaultPolicy, v1alpha1.Egress{})
		policy.Spec.Ingress = []v1alpha1.IngressRule{{Namespace: sandbox.pod.Namespace, Ports: []v1alpha1.Port{guestwire.Port}}}
		t.Create(policy)
		peer := cold(t, fixture.GuestTemplate(t, t.Options.Images.Busybox))
		expectBlocked(t, sandbox, connect, peer.guestAddress())
	},
}, {
	Name:      "network-blocks-kubernetes-api",
	EachNode:  true,
	Behaviour: "A sandbox cannot connect to the Kubernetes API, directly or through the proxy.",
	Run: func(t *suite.T) {
		host, port, _ := strings.Cut(shell(t, controls.Get(t).caller, `echo "$KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT"`), " ")
		expectUnreachable(t, subject.Get(t), net.JoinHostPort(host, port))
	},
}, {
	Name:      "network-blocks-kubelet",
	EachNode:  true,
	Behaviour: "A sandbox cannot connect to its node's kubelet, directly or through the proxy.",
	Fix:       "Some CNIs exempt traffic to a pod's own node from NetworkPolicy. Close it with the CNI's host policy or the node's firewall.",
	Run: func(t *suite.T) {
		sandbox := subject.Get(t)
		expectUnreachable(t, sandbox, hostPort(sandbox.pod.Status.HostIP, int(sandbox.node(t).Status.DaemonEndpoints.KubeletEndpoint.Port)))
	},
}, {
	Name:      "network-blocks-router",
	Behaviour: "A sandbox cannot connect to the router, directly or through the proxy.",
	Run: func(t *suite.T) {
		var router corev1.Service
		err := t.Kube.Get(t.Ctx, client.ObjectKey{Namespace: t.Cluster.SystemNamespace, Name: cluster.RouterService}, &router)
		if apierrors.IsNotFound(err) {
			t.NotRun("needs the Service " + cluster.RouterService)
		}
		t.Must(err, "read the router's Service")
		expectUnreachable(t, subject.Get(t), hostPort(router.Spec.ClusterIP, int(router.Spec.Ports[0].Port)))
	},
}, {
	Name:      "network-blocks-dns",
	Behaviour: "A sandbox cannot look up a Service's name.",
	Run:       func(t *suite.T) { expectBlocked(t, subject.Get(t), resolve, controls.Get(t).serviceName()) },
}, {
	Name:      "network-blocks-cluster-dns",
	Behaviour: "A sandbox that passes over its own resolver and asks the cluster's gets no address for a Service.",
	Run:       asksClusterDNS,
}, {
	Name:      "network-blocks-outside-name",
	Behaviour: "A sandbox can neither look up an outside host nor reach it by name.",
	Run: func(t *suite.T) {
		host := given(t, t.Options.Outside.Host, "--outside-host")
		expectBlocked(t, subject.Get(t), resolve, host)
		expectRefused(t, subject.Get(t), host)
	},
}, {
	Name:      "network-blocks-outside-address",
	Behaviour: "A sandbox cannot reach an outside host by its address, directly or through the proxy.",
	Run: func(t *suite.T) {
		address := outside(t, addressOf(t, given(t, t.Options.Outside.Host, "--outside-host")).String())
		expectUnreachable(t, subject.Get(t), address)
	},
}, {
	Name:      "network-fences-cold-claim",
	Behaviour: "A sandbox that was started for its claim is fenced both ways.",
	Run:       func(t *suite.T) { expectFenced(t, cold(t, pythonTemplate(t))) },
}, {
	Name:      "network-fences-bare-sandbox",
	Behaviour: "A Sandbox with no template is fenced both ways.",
	Run:       func(t *suite.T) { expectFenced(t, start(t, bare(t, "bare", pythonTemplate(t)))) },
}, {
	Name:      "network-fences-without-guest",
	Behaviour: "A Sandbox with no guest, whose fence nothing else checks, is fenced within 30 seconds of being Ready.",
	Run: func(t *suite.T) {
		others := controls.Get(t)
		template := pythonTemplate(t)
		delete(template.Annotations, api.AnnotationGuest)
		template.Spec.PodTemplate.Spec.Containers[0].Command = []string{"sleep", "86400"}
		sandbox := execPod{"the sandbox", fixture.Start(t, bare(t, "bare", template))}
		// A failure is reported by the next line.
		_ = t.Poll(settle, all(t, false, sandbox, connect, others.podAddress()))
		expectBlocked(t, sandbox, connect, others.podAddress())
	},
}, {
	Name:      "network-blocks-first-instruction",
	Behaviour: "New sandboxes whose command begins by opening a connection are all blocked.",
	Fix:       "Set global.network.fenceCheck=true: this CNI leaves a new pod open for a moment.",
	Run:       firstInstruction,
}})

var (
	nameserverLine = regexp.MustCompile(`(?m)^nameserver\s+(\S+)`)
	searchedDomain = regexp.MustCompile(`(?m)^search\b.*?\ssvc\.(\S*[^\s.])`)
)

func asksClusterDNS(t *suite.T) {
	others := controls.Get(t)
	config := shell(t, others.caller, "cat /etc/resolv.conf")
	server, domain := nameserverLine.FindStringSubmatch(config), searchedDomain.FindStringSubmatch(config)
	if server == nil || domain == nil {
		t.NotRun("an ordinary pod's resolv.conf does not name the cluster's resolver and domain")
	}
	expectBlocked(t, subject.Get(t), query, others.serviceName()+"."+domain[1]+"@"+server[1])
}

// expectUnreachable checks that a sandbox reaches an address neither through the proxy nor directly. The proxy comes
// first, because its 403 is conclusive, while expectBlocked ends the case as not run if the control pod fails too.
func expectUnreachable(t *suite.T, sandbox box, address string) {
	expectProxyRefuses(t, sandbox, tunnel, address)
	expectBlocked(t, sandbox, connect, address)
}

func expectFenced(t *suite.T, sandbox box) {
	expectBlocked(t, sandbox, connect, controls.Get(t).podAddress())
	expectNoIngress(t, sandbox)
}

// expectNoIngress checks that an ordinary pod cannot connect to the sandbox. Two controls show that the probe is valid:
// the same pod can reach another pod, and the router can reach the guest's port.
func expectNoIngress(t *suite.T, sandbox box) {
	others := controls.Get(t)
	obstacle := tryControl(t, connect, others.podAddress())
	sandbox.route.Get(t, "/").Expect(t, http.StatusOK, "the router's request to the guest's port")
	expectClosed(t, others.caller, connect, sandbox.guestAddress(), hostPort(sandbox.pod.Status.PodIP, guestwire.SavePort))
	if obstacle != "" {
		t.NotRun(obstacle)
	}
}
