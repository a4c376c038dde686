package durability

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var crashCases = []suite.Case{{
	Name:      "crash-keeps-files-under-never",
	Behaviour: "A sandbox with no command of its own keeps its files when its container crashes, even if its restartPolicy is Never.",
	On:        cluster.AnyRuntime,
	Needs:     needsSaving,
	Fix:       fixRelease,
	Run: func(t *suite.T) {
		_, template := setUp(t, filesLevel)
		template.Spec.PodTemplate.Spec.RestartPolicy = corev1.RestartPolicyNever
		b := &box{Sandbox: fixture.Cold(t, template)}
		b.tree = b.listTree(t, "make")
		b.crash(t)
		b.expectIntact(t)
	},
}}

// crash ends the guest, and returns once the sandbox has reported that only its processes are lost.
func (b *box) crash(t *suite.T) {
	// The first process of a container gets only the signals that it handles, and Go's runtime handles this one by exiting.
	fixture.Run(t, b.Sandbox, "sh", "-c", "(sleep 1; kill -ABRT 1) >/dev/null 2>&1 &")
	fixture.ExpectLoss(t, b.Sandbox, api.ReasonMemoryLost)
}
