package durability_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
)

func TestSuspendCommandKeepsWorkOrRefuses(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	// The Sandbox of a warm claim has another name than the claim, which messages must not show in its place.
	l.pool(t, "warm", 1)
	l.ns.Await(t, "sandboxwarmpool/warm", "{.status.readyReplicas}", "1")
	b := l.claim(t, "warm", "my-box")

	l.expectPaddock(t, 0, []string{"suspend", "my-box"})
	refusal := l.expectPaddock(t, 125, []string{"exec", "my-box", "--", "true"}, "paddock resume", "my-box")
	if strings.Contains(refusal, "operatingMode") || strings.Contains(refusal, b.Name()) {
		t.Errorf("the refusal speaks of the Sandbox %s or of operatingMode", b.Name())
	}
	l.expectPaddock(t, 0, []string{"resume", "my-box"})
	b.expectIntact(t)
	if l.memory {
		l.ns.Kubectl(t, "patch", "sandboxpolicy/warm", "--type=merge", `--patch={"spec":{"suspendMode":"Volumes"}}`)
		l.ns.Await(t, "sandbox/"+b.Name(), `{.status.conditions[?(@.type=="Savable")].reason}`, api.ReasonVolumes)
		// The policy has asked for this loss, so it is only told.
		l.expectPaddock(t, 0, []string{"suspend", "my-box"}, "without its memory or files")
		return
	}

	b.startJob(t)
	if output, exitCode := l.paddock(t, "suspend", "my-box"); exitCode == 0 || !strings.Contains(output, "--discard") {
		t.Fatal("a suspend that loses work must fail, and name --discard")
	}
	b.expectIntact(t)
	l.expectPaddock(t, 0, []string{"suspend", "my-box", "--discard"})
	b.awaitPhase(t, api.PhaseSuspended)
}

func TestWhyNamesCordonAndAFixThatLosesNothing(t *testing.T) {
	l := newLab(t)
	b := l.newBox(t, "b")
	b.sleep(t)
	saved := b.snapshot(t)
	uncordon := l.cordon(t, l.nodes...)
	l.ns.Kubectl(t, "annotate", "--overwrite", "sandbox/"+b.Name(), api.AnnotationActiveUntil+"=2200-01-01T00:00:00Z")
	eventually(t, func() error {
		if stuck := b.condition(t, api.ConditionStuck); stuck.Reason == "" {
			return fmt.Errorf("the sandbox is not stuck: %+v", b.conditions(t))
		}
		return nil
	})
	if advice := l.expectPaddock(t, 0, []string{"why", "b"}, "uncordon"); strings.Contains(advice, "paddock rm") {
		t.Error("why advises removing a sandbox that has a good snapshot")
	}
	if now := b.snapshot(t); now.UID != saved.UID {
		t.Errorf("the snapshot was %s and is %s", saved.UID, now.UID)
	}
	uncordon()
	b.expectIntact(t)
}
