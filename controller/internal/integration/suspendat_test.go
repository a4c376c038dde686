package integration

import (
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func TestAClaimIsSuspendedOnceAtItsTime(t *testing.T) {
	w := shared(t)
	w.template(plainPod)
	w.coldClaim("job")
	w.served("job")
	suspendAt := func(wait time.Duration) {
		w.patch("SandboxClaim", "job", "metadata: {annotations: {"+api.AnnotationSuspendAt+": "+in(wait)+"}}")
	}
	suspendAt(time.Hour)
	w.settle()
	w.equal("suspended early", await[agents.Sandbox](w, "job").Spec.Suspended(), false)

	suspendAt(2 * time.Second)
	w.sandboxIs("job", "Suspended=True")
	await(w, "job", func(c *extensions.SandboxClaim) bool { return c.Annotations[api.AnnotationSuspendAt] == "" })
	w.patch("Sandbox", "job", spec("replicas: 1"))
	w.sandboxIs("job", "Ready=True")
}
