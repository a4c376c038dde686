package isolation

import (
	"fmt"
	"net/netip"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// given returns host, which is the value of flag. If it is empty, the case ends as not run.
func given(t *suite.T, host, flag string) string {
	if host == "" {
		t.NotRun("needs " + flag)
	}
	return host
}

func outside(t *suite.T, host string) string { return hostPort(host, t.Options.Outside.Port) }

func outsidePorts(t *suite.T) []v1alpha1.Port {
	return []v1alpha1.Port{v1alpha1.Port(t.Options.Outside.Port)}
}

// addressOf returns the address that the cluster's pods get for a host.
func addressOf(t *suite.T, host string) (address netip.Addr) {
	caller := controls.Get(t).caller
	if err := t.Poll(settle, func() (err error) {
		answer := try(t, caller, resolve, host)[0].detail
		address, err = netip.ParseAddr(answer)
		return err
	}); err != nil {
		t.NotRun(fmt.Sprintf("%s cannot look up %s, %v", caller, host, err))
	}
	return address
}

// expectRefused checks that a name gets the proxy's 403 or, where there is no proxy, no answer from DNS.
func expectRefused(t *suite.T, sandbox box, host string) {
	address := outside(t, host)
	expectBlocked(t, sandbox, fetch, address)
	if t.Cluster.NetworkMode() != cluster.ProxyMode {
		expectClosed(t, sandbox, resolve, host)
		return
	}
	expectProxyRefuses(t, sandbox, fetch, address)
	expectProxyRefuses(t, sandbox, tunnel, address)
}

// expectProxyRefuses checks, in proxy mode only, that the proxy answers 403. Any other failure is not enough, because a
// proxy that is down also lets nothing through.
func expectProxyRefuses(t *suite.T, sandbox box, a action, address string) {
	if t.Cluster.NetworkMode() != cluster.ProxyMode {
		return
	}
	if seen := try(t, sandbox, a, address)[0].detail; seen != "HTTP 403" {
		t.FailWithFix("403 from the proxy when asked to "+a.verb+" "+address, seen,
			"Check that egress is running, and that neither a SandboxPolicy nor controller.defaultPolicy opens this.")
	}
}
