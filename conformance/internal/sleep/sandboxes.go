package sleep

import (
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// shortIdle is the least idle timeout that the API takes.
const shortIdle = 2 * time.Second

// defaultPolicy creates the namespace's policy, with no timers yet.
func defaultPolicy(t *suite.T, mode v1alpha1.SuspendMode) *v1alpha1.SandboxPolicy {
	policy := &v1alpha1.SandboxPolicy{ObjectMeta: fixture.Named(t, v1alpha1.DefaultPolicy), Spec: v1alpha1.SandboxPolicySpec{SuspendMode: mode}}
	t.Create(policy)
	return policy
}

func setIdleTimeout(t *suite.T, policy *v1alpha1.SandboxPolicy, timeout time.Duration) {
	t.Patch(policy, `{"spec":{"idleTimeout":%q}}`, timeout)
}

func shellTemplate(t *suite.T) *extensions.SandboxTemplate {
	return fixture.GuestTemplate(t, t.Options.Images.Busybox)
}

// memoryTemplate is for pods that land where their memory can be kept.
func memoryTemplate(t *suite.T, image string) *extensions.SandboxTemplate {
	template := fixture.GuestTemplate(t, image)
	pod := &template.Spec.PodTemplate.Spec
	pod.NodeSelector = map[string]string{api.LabelMemorySleep: "true"}
	pod.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")}
	return template
}

func withVolume(template *extensions.SandboxTemplate) *extensions.SandboxTemplate {
	template.Spec.VolumeClaimTemplates = fixture.Volume("data")
	container := &template.Spec.PodTemplate.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: "/data"})
	return template
}

// claimed returns a cold sandbox that answers through the router.
func claimed(t *suite.T, template *extensions.SandboxTemplate) *sdk.Sandbox {
	claim := fixture.Claim(fixture.Fill(t, template, 0), "claim")
	fixture.Acquire(t, claim)
	return fixture.Attach(t, claim)
}

func snapshotsIn(t *suite.T) []v1alpha1.SandboxSnapshot {
	var list v1alpha1.SandboxSnapshotList
	t.Must(t.Kube.List(t.Ctx, &list, client.InNamespace(t.Namespace())), "list the snapshots")
	return list.Items
}

// putToSleep starts the idle timer, and returns once the pod has gone.
func putToSleep(t *suite.T, policy *v1alpha1.SandboxPolicy, sandbox *sdk.Sandbox) {
	setIdleTimeout(t, policy, shortIdle)
	awaitAsleep(t, fixture.ObjectOf(sandbox))
}

func awaitAsleep(t *suite.T, sandbox *agents.Sandbox) {
	fixture.AwaitCondition(t, sandbox, api.ConditionAsleep, metav1.ConditionTrue, api.ReasonAsleep)
	fixture.AwaitNotReady(t, sandbox, api.ReasonAsleep)
	t.AwaitGone(fixture.PodOf(sandbox))
}

// openStream wakes a sandbox and keeps it awake with a silent stream. Finish checks that the stream lasted.
func openStream(t *suite.T, sandbox *sdk.Sandbox) (finish func()) {
	input, toInput := io.Pipe()
	fromOutput, output := io.Pipe()
	context.AfterFunc(t.Ctx, func() { _ = toInput.Close() })
	ended := make(chan error, 1)
	go func() {
		result, err := sandbox.Exec(t.Ctx, sdk.Command{Args: []string{"sh", "-c", "echo; cat"}, Stdin: input, Stdout: output})
		if err == nil && result.ExitCode != 0 {
			err = fmt.Errorf("its command ended with code %d", result.ExitCode)
		}
		output.CloseWithError(err)
		ended <- err
	}()
	_, err := fromOutput.Read(make([]byte, 1))
	t.Must(err, "open a stream to the sandbox")
	return func() {
		_ = toInput.Close()
		t.Must(<-ended, "keep a stream open until the caller ends it")
	}
}
