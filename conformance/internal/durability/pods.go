package durability

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var podCases = slices.Concat(atEachLevel(suite.Case{
	Name:      "eviction-keeps-files",
	Behaviour: "A sandbox whose pod is evicted, and whose next pod is deleted, keeps its files and reports any process that ended.",
}, evictionKeepsFiles), []suite.Case{{
	Name:      "forced-deletion-is-reported",
	Behaviour: "A pod that is deleted with no grace loses its files, which a condition, an Event and the next call's error say.",
	Needs:     needsSaving,
	Fix:       fixRelease,
	Run: func(t *suite.T) {
		b := newBox(t, filesLevel)
		pod := b.pod(t)
		t.Must(t.Kube.Delete(t.Ctx, pod.DeepCopy(), client.GracePeriodSeconds(0)), "delete the pod by force")
		b.awaitNewPod(t, pod)
		object := fixture.ObjectOf(b.Sandbox)
		t.Get(object)
		lost := fixture.Condition(object, api.ConditionLost)
		suite.Equal(t, "the Lost condition's reason, by the time the sandbox runs again,", lost.Reason, api.ReasonFilesLost)
		fixture.ExpectLoss(t, b.Sandbox, api.ReasonFilesLost)
	},
}, {
	Name:      "release-skips-drain-time",
	Behaviour: "A released sandbox's pod ends without using the grace period that it has for being saved.",
	Needs:     needsSaving,
	Fix:       fixture.FixSaving,
	Run:       releaseSkipsDrainTime,
}})

func evictionKeepsFiles(t *suite.T, at level) {
	b := newBox(t, at)
	pod := b.pod(t)
	evict(t, pod)
	pod = b.awaitNewPod(t, pod)
	b.expectIntact(t)

	if at != memoryLevel {
		b.startJob(t)
	}
	t.Delete(pod.DeepCopy())
	b.awaitNewPod(t, pod)
	if at == memoryLevel {
		b.expectIntact(t)
		return
	}
	fixture.ExpectLoss(t, b.Sandbox, api.ReasonMemoryLost)
	b.expectJobEnded(t)
}

func releaseSkipsDrainTime(t *suite.T) {
	b := newBox(t, filesLevel)
	b.startJob(t)
	pod := b.pod(t)
	grace := time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second
	if grace < time.Minute {
		t.NotRun(fmt.Sprintf("the pod's grace period of %s is too short to tell from an ordinary stop", grace))
	}
	released := time.Now()
	t.Must(b.Release(t.Ctx), "release the sandbox")
	err := t.Poll(grace/2, func() error {
		err := t.Kube.Get(t.Ctx, client.ObjectKeyFromObject(pod), &corev1.Pod{})
		if err == nil {
			return errors.New("it is still there")
		}
		return client.IgnoreNotFound(err)
	})
	t.Expect(err == nil, fmt.Sprintf("the pod to go well within its grace period of %s", grace), "%v", err)
	t.Measure("from the release until the pod is gone", time.Since(released))
	suite.Equal(t, "the number of snapshots", len(fixture.Snapshots(t)), 0)
}
