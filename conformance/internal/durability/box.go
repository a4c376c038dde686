package durability

import (
	_ "embed"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

//go:embed tree.py
var treeSource string

// box is a claimed sandbox, with a record of the work in it that must not be lost.
type box struct {
	*sdk.Sandbox
	policy *v1alpha1.SandboxPolicy
	// tree is the listing of the sandbox's files, with one line for each.
	tree []string
	// job is the ID of a background process, if one should be running.
	job string
}

// setUp creates the namespace's policy, and returns it with a template whose sandboxes are saved at the given level.
func setUp(t *suite.T, at level) (*v1alpha1.SandboxPolicy, *extensions.SandboxTemplate) {
	template := fixture.GuestTemplate(t, t.Options.Images.Python)
	pod := &template.Spec.PodTemplate.Spec
	var mode v1alpha1.SuspendMode
	switch {
	case t.Cluster.Lacks(cluster.MemorySleep) != "":
		// Without memory sleep only files can be saved, so test the default settings.
	case at == memoryLevel:
		pod.NodeSelector = map[string]string{api.LabelMemorySleep: "true"}
	case at == filesLevel:
		mode = v1alpha1.SuspendFiles
	case at == fallbackLevel:
		// The memory of a pod that has an init container is never saved.
		pod.InitContainers = fixture.Blueprint(t, t.Options.Images.Python, "true").PodTemplate.Spec.Containers
		pod.InitContainers[0].Name = "init"
	}
	return fixture.DefaultPolicy(t, mode), template
}

// newBox returns a sandbox that holds files and, if its memory is saved, a job.
func newBox(t *suite.T, at level, edits ...func(*corev1.Container)) *box {
	policy, template := setUp(t, at)
	for _, edit := range edits {
		edit(&template.Spec.PodTemplate.Spec.Containers[0])
	}
	b := &box{Sandbox: fixture.Cold(t, template), policy: policy}
	savable := api.ReasonFiles
	if at == memoryLevel {
		savable = api.ReasonMemory
		b.startJob(t)
	}
	fixture.AwaitCondition(t, fixture.ObjectOf(b.Sandbox), api.ConditionSavable, metav1.ConditionTrue, savable)
	b.tree = b.listTree(t, "make")
	return b
}

func (b *box) listTree(t *suite.T, action string) []string {
	return strings.Split(fixture.Run(t, b.Sandbox, "python3", "-S", "-c", treeSource, action), "\n")
}

// startJob starts a background process that uses no CPU time.
func (b *box) startJob(t *suite.T) {
	b.job = strings.TrimSpace(fixture.Run(t, b.Sandbox, "sh", "-c", "sleep 86400 >/dev/null 2>&1 & echo $!"))
}

// jobRuns reports whether the background job is running. It is false for a job that a save paused and never resumed.
func (b *box) jobRuns(t *suite.T) bool {
	// In a new pod, this shell can have the job's old process ID. The brackets stop it from matching its own command line.
	const script = `grep -q '8640[0]' /proc/$0/cmdline && grep -q '^State:.[SRD]' /proc/$0/status`
	return fixture.Exec(t, b.Sandbox, "sh", "-c", script, b.job).ExitCode == 0
}

// expectIntact checks that the sandbox still has its files and its job, which wakes it if it is asleep. The case also
// fails if the SDK reports a loss that it has not reported before.
func (b *box) expectIntact(t *suite.T) {
	now := b.listTree(t, "list")
	for _, line := range b.tree {
		t.Expect(slices.Contains(now, line), b.Name()+" to still have "+line, "it has:\n%s", strings.Join(now, "\n"))
	}
	if b.job != "" {
		t.Expect(b.jobRuns(t), "the background job in "+b.Name()+" to carry on", "process %s is gone or stopped", b.job)
	}
}

// expectJobEnded checks that the background job is gone and that the files are intact.
func (b *box) expectJobEnded(t *suite.T) {
	t.Expect(!b.jobRuns(t), "the background job to have ended with the old pod", "process %s runs", b.job)
	b.job = ""
	b.expectIntact(t)
}

func (b *box) pod(t *suite.T) *corev1.Pod { return fixture.ReadyPod(t, fixture.ObjectOf(b.Sandbox)) }

func (b *box) expectSamePod(t *suite.T, old *corev1.Pod) {
	pod := b.pod(t)
	t.Expect(pod.UID == old.UID && pod.DeletionTimestamp == nil, "the sandbox to keep its pod",
		"the pod was %s and is %s, with the deletion time %v", old.UID, pod.UID, pod.DeletionTimestamp)
	suite.Equal(t, "the pod's restart count", pod.Status.ContainerStatuses[0].RestartCount, 0)
}

// awaitNewPod returns the old pod's successor once the sandbox answers from it.
func (b *box) awaitNewPod(t *suite.T, old *corev1.Pod) *corev1.Pod {
	object := fixture.ObjectOf(b.Sandbox)
	pod := fixture.PodOf(t, object)
	t.Await(pod, "be replaced", func() bool { return pod.UID != old.UID && pod.Status.PodIP != "" })
	t.Await(object, "run in its new pod", func() bool {
		return api.PhaseOf(object.Status.Conditions) == api.PhaseRunning && slices.Contains(object.Status.PodIPs, pod.Status.PodIP)
	})
	fixture.AwaitRoute(t, fixture.To(b.Sandbox))
	return b.pod(t)
}

// evict evicts a pod through the Eviction API, as a node drain does.
func evict(t *suite.T, pod *corev1.Pod) {
	eviction := &policyv1.Eviction{ObjectMeta: fixture.Like(pod)}
	t.Must(t.Cluster.Clientset.CoreV1().Pods(pod.Namespace).EvictV1(t.Ctx, eviction), "evict the pod")
}
