package lab_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/breakage"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestNoSandboxIsReadyUnlessPoliciesAreEnforced(t *testing.T) {
	ns := labtest.NewNamespace(t)
	const claim = "sandboxclaim/job"
	t.Run("unenforced", func(t *testing.T) {
		breakage.UnenforcedPolicies(t)
		ns.Apply(t, labtest.Example(t, "pool.yaml"))
		ns.Apply(t, labtest.Claim("job", "python"))
		ns.Await(t, claim, `{.status.conditions[?(@.type=="Stuck")].reason}`, "FenceCheckFailed")

		message := ns.Get(t, claim, `{.status.conditions[?(@.type=="Ready")].message}`)
		t.Log(message)
		if !strings.Contains(message, "NetworkPolicy") {
			t.Error("the claim's message does not name NetworkPolicy as the cause")
		}
		if ready := ns.Get(t, "sandboxes,sandboxclaims,pods", `{.items[*].status.conditions[?(@.type=="Ready")].status}`); strings.Contains(ready, "True") {
			t.Errorf("the Sandboxes, the claim and the pods are Ready: %s", ready)
		}
	})
	ns.AwaitReady(t, claim)
}
