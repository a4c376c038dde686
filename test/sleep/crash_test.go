package sleep_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// step is a moment of sleeping or waking, and how to tell that it has come.
type step struct {
	name    string
	waking  bool
	reached func(c *counter, oldPod types.UID) bool
}

func fileOfNewPod(name string) func(*counter, types.UID) bool {
	return func(c *counter, old types.UID) bool {
		uid := c.podUID()
		_, err := os.Stat(labtest.OnNode("var/lib/paddock/pods/" + string(uid) + "/" + name))
		return uid != "" && uid != old && err == nil
	}
}

func memoryIs(reason string) func(*counter, types.UID) bool {
	return func(c *counter, _ types.UID) bool { return c.condition(api.ConditionMemoryKept).Reason == reason }
}

var steps = []step{
	{"decided", false, memoryIs(api.ReasonSaving)},
	{"paused", false, func(_ *counter, pod types.UID) bool {
		return len(glob("var/lib/paddock/pods/"+string(pod)+"/hold.json")) > 0
	}},
	{"writing", false, func(*counter, types.UID) bool { return len(glob("var/lib/paddock/snapshots/*.draft/pages.img")) > 0 }},
	{"written", false, func(c *counter, pod types.UID) bool {
		snapshot := c.snapshot()
		return snapshot.Status.Origin.PodUID == pod && len(glob("var/lib/paddock/snapshots/"+string(snapshot.UID)+"*/manifest.json")) > 0
	}},
	{"saved", false, memoryIs(api.ReasonSaved)},
	{"pod-created", true, func(c *counter, old types.UID) bool { return c.podUID() != "" && c.podUID() != old }},
	{"ticket-issued", true, fileOfNewPod("ticket.json")},
	{"restored", true, fileOfNewPod("outcome.json")},
}

func (c *counter) podUID() types.UID {
	var pods corev1.PodList
	must(c.t, c.kube.List(c.t.Context(), &pods, kube.InNamespace(string(c.ns)), kube.HasLabels{api.LabelSandboxUID}))
	if len(pods.Items) == 0 {
		return ""
	}
	return pods.Items[0].UID
}

func TestKillAtEachStepLosesNothing(t *testing.T) { killAtEachStep(t, startCounter(t), steps) }

func TestKillAtEachStepOfAWakeIntoAWaitingPodLosesNothing(t *testing.T) {
	c := startCounterFrom(t, labtest.File(t, "test/sleep/testdata/claim.yaml"))
	c.wakesInWaitingPods = true
	killAtEachStep(t, c, slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return !s.waking }))
}

// awaitWaitingPod returns the UID of one that is running.
func (c *counter) awaitWaitingPod() (uid types.UID) {
	testenv.Eventually(c.t, func() error {
		uid = types.UID(c.ns.Kubectl(c.t, "get", "pods", "--selector="+api.LabelWaiting, "--field-selector=status.phase=Running", "--output=jsonpath={.items[*].metadata.uid}"))
		if uid == "" {
			return errors.New("no pod is waiting")
		}
		return nil
	})
	return uid
}

func killAtEachStep(t *testing.T, c *counter, steps []step) {
	release := labtest.Release
	victims := map[string]func(*testing.T) string{
		"node": func(t *testing.T) string {
			release.Kubectl(t, "rollout", "status", "daemonset/paddock-node", labtest.Patience)
			return release.Kubectl(t, "get", "pods", "--selector=paddock.dev/component=node", "--output=name")
		},
		"controller": func(t *testing.T) string {
			pod, _, _ := strings.Cut(release.Get(t, "lease/paddock-controller", "{.spec.holderIdentity}"), "_")
			return "pod/" + pod
		},
	}
	for part, victim := range victims {
		for _, step := range steps {
			if !t.Run(part+"/"+step.name, func(t *testing.T) {
				c.t = t
				c.ns.AwaitReady(t, "sandbox/counter")
				c.crashAt(step, labtest.Killer(t, victim(t)))
				c.expectOneHistory()
			}) {
				return
			}
		}
	}
}

// crashAt takes the sandbox through one sleep and one wake, with a caller waiting.
func (c *counter) crashAt(s step, kill func()) {
	t, old := c.t, c.podUID()
	killAtStep := func() {
		for deadline := time.Now().Add(time.Minute); !s.reached(c, old); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the step never came, and the conditions are %+v", c.object().Status.Conditions)
			}
		}
		kill()
	}
	c.setIdleTimeout(`"2s"`)
	if !s.waking {
		killAtStep()
	}
	c.awaitAsleep()
	c.setIdleTimeout("null")
	if c.wakesInWaitingPods {
		defer func(waiting types.UID) {
			if c.podUID() != waiting {
				t.Error("the sandbox did not wake in the pod that was waiting")
			}
		}(c.awaitWaitingPod())
	}
	var answer string
	failure := make(chan error)
	go func() {
		var err error
		answer, err = c.try(ask)
		failure <- err
	}()
	if s.waking {
		killAtStep()
	}
	must(t, <-failure)
	var got reading
	must(t, json.Unmarshal([]byte(answer), &got))
	c.expectNext(got)
	c.ns.AwaitReady(t, "sandbox/counter")
	if memory := c.condition(api.ConditionMemoryKept); memory.Reason != api.ReasonRestored {
		t.Errorf("MemoryKept is %+v, want Restored", memory)
	}
}

func glob(pattern string) []string {
	paths, _ := filepath.Glob(labtest.OnNode(pattern))
	return paths
}
