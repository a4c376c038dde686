package egress

import (
	"net/netip"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const routerAddress = "127.0.2.1"

func (r *rig) tallyOf(source string, sandbox *agents.Sandbox) string {
	return r.get(source, r.sockets.tally, egresswire.TallyPath+"?namespace="+sandbox.Namespace+"&uid="+string(sandbox.UID))
}

func hostsLastAsLongAsTheirSandbox(r *rig) {
	sandbox := r.sandbox("tallied", nil)
	pod := r.podOf(sandbox, "127.0.1.8", "open")
	r.awaitAnswer("127.0.1.8", "200")
	conn, _ := r.connect("127.0.1.8", "Denied.test:443")
	conn.Close()
	expect := func(when string) {
		got := r.tallyOf(routerAddress, sandbox)
		for _, want := range []string{
			`"host":"denied.test","port":443,"allowed":false,"reason":"NameNotAllowed","other":1`,
			`"allowed":true,"reason":"Domain"`, `"clusterDomain":"cluster.local"`,
		} {
			if !strings.Contains(got, want) {
				r.Errorf("%s: got %s, want %s", when, got, want)
			}
		}
	}
	expect("straight after the request")

	// A sandbox that sleeps has no pod. The heir's answer shows that the replica has seen the pod go.
	r.check(r.cluster.Client.Delete(r.Context(), pod, client.GracePeriodSeconds(0)))
	r.pod("tallied-heir", "127.0.1.8", "closed")
	r.awaitAnswer("127.0.1.8", "NameNotAllowed")
	expect("asleep")

	r.check(r.cluster.Client.Delete(r.Context(), sandbox))
	r.await(`"entries":null`, func() string { return r.tallyOf(routerAddress, sandbox) })
}

func onlyTheRouterReadsHosts(r *rig) {
	sandbox := r.sandbox("curious", nil)
	r.podOf(sandbox, "127.0.1.9", "open")
	r.awaitAnswer("127.0.1.9", "200")
	for source, want := range map[string]string{routerAddress: "200", "127.0.1.9": "403", "127.0.0.1": "403"} {
		if got := r.tallyOf(source, sandbox); !strings.HasPrefix(got, want) {
			r.Errorf("from %s: got %s, want %s", source, got, want)
		}
	}
	if !isOwn(netip.MustParseAddr(routerAddress)) {
		r.Error("outside this rig, loopback must count as the replica's own")
	}
}
