package durability_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// box is a claimed sandbox, with a record of the work in it. One goroutine uses it at a time.
type box struct {
	*client.Sandbox
	lab    *lab
	policy string
	// files has the content of each numbered file whose write was acknowledged.
	files map[string]string
	// attempts numbers the files, so that a write with no answer is never repeated.
	attempts int
	// job is the ID of a background process, if one should be running.
	job string
}

// claim returns a sandbox that holds a file and, with memory sleep, a job.
func (l *lab) claim(t *testing.T, pool, name string) *box {
	t.Helper()
	sandbox, err := l.sdk.Claim(bounded(t), client.ClaimOptions{Namespace: string(l.ns), Pool: pool, Name: name, Lease: client.NoLease})
	must(t, err)
	b := &box{Sandbox: sandbox, lab: l, policy: pool, files: map[string]string{}}
	must(t, b.upload(bounded(t)))
	if l.memory {
		b.startJob(t)
	}
	return b
}

// newBox is claim for a sandbox with a pool and a policy of its own.
func (l *lab) newBox(t *testing.T, name string, edits ...string) *box {
	t.Helper()
	l.pool(t, name, 0, edits...)
	return l.claim(t, name, name)
}

func (b *box) shell(ctx context.Context, script string) (string, error) {
	var stdout, stderr strings.Builder
	result, err := b.Exec(ctx, client.Command{Args: []string{"sh", "-c", script}, Stdout: &stdout, Stderr: &stderr})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s in %s: %+v: %s", script, b.ClaimName(), result, &stderr)
	}
	return stdout.String(), err
}

func (b *box) run(t *testing.T, script string) string {
	t.Helper()
	output, err := b.shell(bounded(t), script)
	must(t, err)
	return strings.TrimSpace(output)
}

// write records the next numbered file if put acknowledges it.
func (b *box) write(put func(path, content string) error) error {
	b.attempts++
	name, content := strconv.Itoa(b.attempts), rand.Text()
	err := put("notes/"+name, content)
	if err == nil {
		b.files[name] = content
	}
	return err
}

// upload writes a file without starting a process.
func (b *box) upload(ctx context.Context) error {
	return b.write(func(path, content string) error { return b.Upload(ctx, path, strings.NewReader(content+"\n")) })
}

// echo writes a file with a command.
func (b *box) echo(ctx context.Context) error {
	return b.write(func(path, content string) error {
		_, err := b.shell(ctx, "echo "+content+" >"+path)
		return err
	})
}

func (b *box) startJob(t *testing.T) {
	t.Helper()
	b.job = b.run(t, "sleep 86400 >/dev/null 2>&1 & echo $!")
}

// inspection prints each file as name:content, and then whether the job runs. A job that was left stopped does not.
// In a new pod, the shell can have the job's old process ID. The brackets stop it from matching its own command line.
const inspection = `(cd notes && grep -H '' -- *)
if grep -qs '8640[0]' /proc/%[1]s/cmdline && grep -q '^State:.[SRD]' /proc/%[1]s/status; then echo job:runs; fi`

// compare returns an error if the output of inspection lacks any of the work.
func (b *box) compare(output string) error {
	found := map[string]string{}
	for line := range strings.Lines(output) {
		name, content, _ := strings.Cut(strings.TrimSpace(line), ":")
		found[name] = content
	}
	var missing []string
	for name, content := range b.files {
		if found[name] != content {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s lacks %d of its %d acknowledged files: %.200s", b.ClaimName(), len(missing), len(b.files), strings.Join(missing, " "))
	}
	if b.job != "" && found["job"] != "runs" {
		return fmt.Errorf("%s has lost its background process %s", b.ClaimName(), b.job)
	}
	return nil
}

// expectIntact wakes a sandbox that sleeps. A loss that the handle has not reported yet fails the test too.
func (b *box) expectIntact(t *testing.T) {
	t.Helper()
	must(t, b.compare(b.run(t, fmt.Sprintf(inspection, b.job))))
}

// expectLoss makes the handle's next call, which must report a loss.
func (b *box) expectLoss(t *testing.T, files bool, words ...string) {
	t.Helper()
	_, err := b.shell(bounded(t), "true")
	lost, told := errors.AsType[*client.LostError](err)
	if !told || lost.Files != files {
		t.Fatalf("the next call to %s gives %v, want a LostError with Files=%t", b.ClaimName(), err, files)
	}
	t.Log(lost)
	expectWords(t, lost.Message, words...)
	if b.job = ""; files {
		clear(b.files)
		b.run(t, "mkdir notes")
	}
}

func (b *box) key() kube.ObjectKey { return kube.ObjectKey{Namespace: b.Namespace(), Name: b.Name()} }

func (b *box) conditions(t *testing.T) []metav1.Condition {
	t.Helper()
	var sandbox agents.Sandbox
	must(t, b.lab.kube.Get(t.Context(), b.key(), &sandbox))
	return sandbox.Status.Conditions
}

func (b *box) condition(t *testing.T, kind string) metav1.Condition {
	t.Helper()
	return ptr.Deref(meta.FindStatusCondition(b.conditions(t), kind), metav1.Condition{})
}

func (b *box) awaitPhase(t *testing.T, want api.Phase) {
	t.Helper()
	eventually(t, func() error {
		if conditions := b.conditions(t); api.PhaseOf(conditions) != want {
			return fmt.Errorf("%s is not %s: %+v", b.ClaimName(), want, conditions)
		}
		return nil
	})
}

// pod is empty if there is none.
func (b *box) pod(t *testing.T) *corev1.Pod {
	t.Helper()
	for _, pod := range b.lab.pods(t) {
		if owner := ownership.Sandbox(&pod); owner != nil && owner.Name == b.key().Name {
			return &pod
		}
	}
	return &corev1.Pod{}
}

// awaitNewPod returns once the sandbox runs in another pod than old.
func (b *box) awaitNewPod(t *testing.T, old *corev1.Pod) {
	t.Helper()
	eventually(t, func() error {
		if pod := b.pod(t); pod.UID == "" || pod.UID == old.UID {
			return fmt.Errorf("%s has no new pod: %+v", b.ClaimName(), b.conditions(t))
		}
		return nil
	})
	b.awaitPhase(t, api.PhaseRunning)
}

// sleep lets the sandbox fall asleep. It stays awake after its next wake.
func (b *box) sleep(t *testing.T) {
	t.Helper()
	policy := &v1alpha1.SandboxPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace(), Name: b.policy}}
	setTimeout := func(value string) {
		patch := kube.RawPatch(types.MergePatchType, []byte(`{"spec":{"idleTimeout":`+value+`}}`))
		must(t, b.lab.kube.Patch(t.Context(), policy, patch))
	}
	setTimeout(`"2s"`)
	b.awaitPhase(t, api.PhaseAsleep)
	setTimeout("null")
}

// snapshot returns the one that a sandbox with no pod is saved in.
func (b *box) snapshot(t *testing.T) *v1alpha1.SandboxSnapshot {
	t.Helper()
	var list v1alpha1.SandboxSnapshotList
	must(t, b.lab.kube.List(t.Context(), &list, kube.InNamespace(b.Namespace())))
	for _, snapshot := range list.Items {
		if snapshot.Spec.SandboxName == b.Name() && snapshot.Status.Origin.Sleep {
			return &snapshot
		}
	}
	t.Fatalf("%s has no snapshot", b.ClaimName())
	return nil
}
