package breakage

import (
	"context"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// UnenforcedPolicies makes the lab a cluster whose CNI ignores NetworkPolicy.
func UnenforcedPolicies(t *testing.T) {
	t.Helper()
	// The commands see only the lab's processes and network. The enforcer is
	// paused, and its last write awaited, or it would put its own rules first again.
	t.Cleanup(func() {
		lab(t, "in", "--", "sh", "-ec", `
			iptables -w -D FORWARD -j ACCEPT; iptables -w -D INPUT -j ACCEPT
			kill -CONT "$(pidof kube-router)"`)
	})
	lab(t, "in", "--", "sh", "-ec", `
		kill -STOP "$(pidof kube-router)"; sleep 2
		iptables -w -I FORWARD -j ACCEPT; iptables -w -I INPUT -j ACCEPT`)
}

const allowAll = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: allow-all}
spec: {podSelector: {}, policyTypes: [Ingress, Egress], ingress: [{}], egress: [{}]}
`

// AllowAllPolicy gives each namespace that matches a label selector, now or later, a policy that allows everything.
// The policies go with their namespaces.
func AllowAllPolicy(t *testing.T, selector string) {
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(func() { stop(); running.Wait() })
	running.Go(func() {
		done := map[string]bool{}
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			// A call that fails is made again in the next round.
			names, _ := exec.CommandContext(ctx, "kubectl", "get", "namespaces", "--selector="+selector,
				`--output=jsonpath={.items[?(@.status.phase=="Active")].metadata.name}`).Output()
			for name := range strings.FieldsSeq(string(names)) {
				if !done[name] {
					apply := exec.CommandContext(ctx, "kubectl", "apply", "--namespace="+name, "--filename=-")
					apply.Stdin = strings.NewReader(allowAll)
					done[name] = apply.Run() == nil
				}
			}
		}
	})
}
