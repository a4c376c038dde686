package durability_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// With memory sleep the release gets a store for this test. Under the chart's defaults it has none.
func TestSandboxesOfADeadNodeComeBackOrReportTheirLoss(t *testing.T) {
	l := newLab(t)
	restore := []string{"--nodes=2"}
	if l.memory {
		restore = append(restore, "--no-store")
		labtest.Up(t, "--no-store=false")
	}
	t.Cleanup(func() { labtest.Up(t, restore...) })
	doomed := l.otherNode(labtest.FirstNode)

	bystander := l.boxesOn(t, labtest.FirstNode, "bystander")[0]
	victims := l.boxesOn(t, doomed, "running", "woken", "asleep", "suspended")
	running, woken, asleep, suspended := victims[0], victims[1], victims[2], victims[3]
	sideBySide(t, "prepare", len(victims), func(t *testing.T, i int) {
		switch b := victims[i]; b {
		case asleep:
			b.sleep(t)
		case suspended:
			_, err := b.Suspend(bounded(t))
			must(t, err)
		case woken:
			// What it was once saved with is out of date, and must not come back as if nothing were missing.
			b.sleep(t)
			must(t, b.upload(bounded(t)))
			if node := b.pod(t).Spec.NodeName; node != doomed {
				t.Fatalf("it woke on %s, away from its snapshot", node)
			}
		}
	})
	if l.memory {
		for _, b := range []*box{asleep, suspended} {
			l.ns.Kubectl(t, "wait", "--for=condition=Stored", labtest.Patience, "sandboxsnapshot/"+b.snapshot(t).Name)
		}
	}

	labtest.KillNode(t, doomed)
	killed := time.Now()
	l.ns.Await(t, "node/"+doomed, `{.status.conditions[?(@.type=="Ready")].status}`, "Unknown")
	noticed := time.Since(killed).Round(time.Second)
	for _, b := range []*box{running, woken} {
		eventually(t, func() error {
			if ready := b.condition(t, api.ConditionReady); ready.Status == metav1.ConditionTrue {
				return fmt.Errorf("%s is Ready on a dead node", b.ClaimName())
			}
			return nil
		})
	}
	l.expectPaddock(t, 0, []string{"why", "running"}, doomed)
	// A cloud's controller does this once the machine is gone. Until then, the node may come back.
	l.ns.Kubectl(t, "delete", "node", doomed)
	// The tests' connections may lead to a router that died, and so may the Service until its pod is collected.
	awaitRelease(t)

	sideBySide(t, "after", len(victims), func(t *testing.T, i int) {
		b := victims[i]
		if b == running || b == woken {
			eventually(t, func() error {
				if node := b.pod(t).Spec.NodeName; node != labtest.FirstNode {
					return fmt.Errorf("%s is on %q", b.ClaimName(), node)
				}
				return nil
			})
			b.awaitPhase(t, api.PhaseRunning)
		} else if kept, err := b.Resume(bounded(t)); err != nil || kept.FilesKept != l.memory {
			t.Fatalf("Resume gives %+v and %v, want FilesKept=%t", kept, err, l.memory)
		}
		if stored := l.memory && (b == asleep || b == suspended); !stored {
			b.expectLoss(t, true, doomed)
			l.ns.Await(t, "sandboxclaim/"+b.ClaimName(), `{.status.conditions[?(@.type=="Lost")].reason}`, api.ReasonFilesLost)
			must(t, b.upload(bounded(t)))
		}
		b.expectIntact(t)
	})
	bystander.expectIntact(t)
	t.Logf("Kubernetes noticed the death after %v, and all four sandboxes served again after %v", noticed, time.Since(killed).Round(time.Second))
}

// boxesOn starts sandboxes on one node, and leaves them free to run on the other later.
func (l *lab) boxesOn(t *testing.T, node string, names ...string) []*box {
	defer l.cordon(t, l.otherNode(node))()
	boxes := make([]*box, len(names))
	sideBySide(t, "claim-on-"+node, len(names), func(t *testing.T, i int) { boxes[i] = l.newBox(t, names[i]) })
	return boxes
}
