package integration

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func TestPreviewsArePublicWhileThePolicyAllowsItAndTheSandboxAsks(t *testing.T) {
	asking := func(value string) string {
		return "metadata: {annotations: {" + api.AnnotationPublicPreviews + ": " + value + "}}"
	}
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("publicPreviews: true"))
	w.template(plainPod)
	w.pool(1)
	w.members(1, "Ready=True", "PublicPreviews=False/NotRequested")
	w.claim("job")
	w.sandbox("bare", plainPod)
	claimed := w.served("job").Name
	w.sandboxIs("bare", "PublicPreviews=False")

	w.patch("SandboxClaim", "job", asking(`"true"`))
	w.patch("Sandbox", "bare", asking(`"true"`))
	w.claimIs("job", "PublicPreviews=True/Requested")
	w.sandboxIs("bare", "PublicPreviews=True")
	w.patch("SandboxClaim", "job", asking("null"))
	w.sandboxIs(claimed, "PublicPreviews=False")

	w.patch("SandboxPolicy", "default", spec("publicPreviews: false"))
	await(w, "bare", func(s *agents.Sandbox) bool {
		return meta.FindStatusCondition(s.Status.Conditions, api.ConditionPublicPreviews) == nil
	})
	await(w, "job", func(c *extensions.SandboxClaim) bool {
		return meta.FindStatusCondition(c.Status.Conditions, api.ConditionPublicPreviews) == nil
	})
}
