package durability_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
)

func needFilesOnly(t *testing.T, l *lab) {
	if l.memory {
		t.Skip("not run: a snapshot of the memory has every file")
	}
}

func TestFilesOutsideTheVolumesAreNotDroppedInSilence(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	needFilesOnly(t, l)
	b := l.newBox(t, "b", `"readOnlyRootFilesystem":true`, `"readOnlyRootFilesystem":false`,
		`"runAsNonRoot":true`, `"runAsNonRoot":false`, `"runAsUser":1000`, `"runAsUser":0`)
	// Python leaves caches in the image, which are no reason to stay awake.
	b.run(t, "python3 -c 'import json'")
	b.sleep(t)

	b.run(t, "echo result >/result")
	l.expectPaddock(t, 125, []string{"suspend", "b"}, "/result", "--discard")
	l.ns.Kubectl(t, "patch", "sandboxpolicy/b", "--type=merge", `--patch={"spec":{"idleTimeout":"2s"}}`)
	eventually(t, func() error {
		if awake := b.condition(t, api.ConditionKeptAwake); awake.Reason != api.ReasonUnsavable {
			return fmt.Errorf("KeptAwake is %+v", awake)
		}
		return nil
	})
	l.ns.Kubectl(t, "patch", "sandboxpolicy/b", "--type=merge", `--patch={"spec":{"idleTimeout":null}}`)
	b.expectPartialLoss(t, "/result")
}

func TestAnEvictionSavesAllButAFileThatIsTooLongToRead(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	needFilesOnly(t, l)
	b := l.newBox(t, "b")
	b.run(t, "truncate -s 1T hollow")
	b.expectPartialLoss(t, "hollow")
}

// expectPartialLoss deletes the pod. The sandbox must then name the file that it has lost, and have the others.
func (b *box) expectPartialLoss(t *testing.T, file string) {
	t.Helper()
	pod := b.pod(t)
	must(t, b.lab.kube.Delete(t.Context(), pod))
	b.awaitNewPod(t, pod)
	_, err := b.shell(bounded(t), "true")
	lost, told := errors.AsType[*client.LostError](err)
	if !told || !lost.Files {
		t.Fatalf("the next call gives %v, want a loss of files", err)
	}
	t.Log(lost)
	expectWords(t, lost.Message, file)
	b.expectIntact(t)
}
