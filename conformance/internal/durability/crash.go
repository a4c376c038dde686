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
}, {
	Name:      "crash-keeps-working-dir",
	Behaviour: "A workingDir that is on no volume has the image's files, and keeps the user's when the container crashes.",
	On:        cluster.AnyRuntime,
	Needs:     needsSaving,
	Fix:       fixRelease,
	Run: func(t *suite.T) {
		_, template := setUp(t, filesLevel)
		container := &template.Spec.PodTemplate.Spec.Containers[0]
		// Use /etc, because every image with Python has files there, and the sandbox works just as well with a copy of
		// it.
		container.WorkingDir, container.SecurityContext.ReadOnlyRootFilesystem = "/etc", nil
		b := &box{Sandbox: fixture.Cold(t, template)}
		fixture.Run(t, b.Sandbox, "sh", "-c", "test -s passwd && echo 42 >result")
		b.crash(t)
		fixture.Run(t, b.Sandbox, "sh", "-c", "test -s passwd && grep -q 42 result")
	},
}}

// crash kills the guest, and returns once the sandbox has reported that it lost its processes but not its files.
func (b *box) crash(t *suite.T) {
	// A container's PID 1 receives only the signals that it handles. Go's runtime handles SIGABRT by exiting.
	fixture.Run(t, b.Sandbox, "sh", "-c", "(sleep 1; kill -ABRT 1) >/dev/null 2>&1 &")
	fixture.ExpectLoss(t, b.Sandbox, api.ReasonMemoryLost)
}
