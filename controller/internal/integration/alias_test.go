package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

func warmAlphaClaim(w *world) (target string) {
	w.version = alpha
	w.template(plainPod)
	w.pool(1)
	w.warm(1)
	w.claim("job")
	return w.served("job").Name
}

func TestAliasMirrorsItsSandboxAndGoesWithItsClaim(t *testing.T) {
	w := shared(t)
	target := warmAlphaClaim(w)
	alias := w.sandboxIs("job", "Ready=True")
	w.equal("alias", []any{ownership.AliasOf(alias), alias.Annotations[api.AnnotationPodName], alias.Status.PodIPs}, []any{target, target, w.sandboxIs(target).Status.PodIPs})
	writes := w.writes()
	committed := slices.IndexFunc(writes, func(write string) bool { return strings.HasSuffix(write, "/sandboxclaims/job/status") })
	w.equal("written before the claim was Ready", slices.ContainsFunc(writes[:committed], func(write string) bool { return strings.Contains(write, "/sandboxes/job") }), false)

	w.patch("Sandbox", "job", spec("replicas: 0"))
	w.sandboxIs("job", "Suspended=True")
	w.equal("pod", w.exists("Pod", target), false)
	w.scale("Sandbox", "job", 1)
	w.sandboxIs("job", "Ready=True")
	w.equal("the alias's own pod", w.exists("Pod", "job"), false)

	w.remove("SandboxClaim", "job")
	w.gone("Sandbox", "job")
	w.gone("Sandbox", target)
}

func TestAliasFollowsEditsOfItsSandbox(t *testing.T) {
	w := shared(t)
	target := warmAlphaClaim(w)
	w.sandboxIs("job", "Ready=True")
	w.patch("Sandbox", target, spec("replicas: 0"))
	w.sandboxIs("job", "Suspended=True")
	w.settle()
	w.patch("Sandbox", "job", spec("shutdownTime: "+in(time.Hour)))
	edited := await(w, target, func(s *agents.Sandbox) bool { return s.Spec.ShutdownTime != nil })
	w.equal("suspended after an unrelated edit of the alias", edited.Spec.Suspended(), true)
	w.patch("Sandbox", "job", spec("replicas: 1"))
	w.sandboxIs(target, "Ready=True")
}

func TestClaimSurvivesAnUpdateByAClientOfTheOtherVersion(t *testing.T) {
	w := shared(t)
	target := warmAlphaClaim(w)
	w.sandboxIs("job", "Ready=True")
	w.version = beta
	w.eventually(func() error {
		// This is all that a client typed for v1beta1 sends back.
		claim := w.object("SandboxClaim", "job", spec("warmPoolRef: {name: ''}", "lifecycle: {shutdownTime: "+in(time.Hour)+"}"))
		claim.SetResourceVersion(w.claimIs("job").ResourceVersion)
		return admin.Update(ctx, claim)
	})
	claim := await(w, "job", func(c *extensions.SandboxClaim) bool {
		return c.Status.Conditions[0].ObservedGeneration == c.Generation
	})
	w.equal("claim", []any{has(claim.Status.Conditions, "Ready=True"), claim.Status.Sandbox.Name, claim.Status.Sandbox.LegacyName}, []any{true, target, target})
	w.sandboxIs("job", "Ready=True")
}
