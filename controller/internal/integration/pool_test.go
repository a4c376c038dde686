package integration

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
)

func TestPoolFillsScalesAndGoes(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod)
		w.create("SandboxWarmPool", "pool", spec("sandboxTemplateRef: {name: base}"))
		w.warm(1)
		w.scale("SandboxWarmPool", "pool", 3)
		w.warm(3)
		w.equal("status", await[extensions.SandboxWarmPool](w, "pool").Status, extensions.SandboxWarmPoolStatus{
			Replicas: 3, ReadyReplicas: 3, ObservedGeneration: 2, Selector: api.LabelPoolHash + "=" + naming.Hash("pool"),
		})
		w.scale("SandboxWarmPool", "pool", 2)
		w.warm(2)
		w.claim("job")
		w.served("job")
		w.remove("SandboxWarmPool", "pool")
		w.members(0)
		w.served("job")
	})
}

func TestPoolCountsMembersThatItsCacheLacksOrThatAreTerminating(t *testing.T) {
	w := exclusive(t)
	w.start(faults{lag: time.Second, lagging: "/sandboxes"})
	w.template(manualPod)
	w.pool(25)
	w.eventually(func() error { return unless(len(w.sandboxes()) > 0, "no members") })
	for range 5 {
		w.poke("SandboxWarmPool", "pool")
	}
	leaving := w.members(25)[0].Name
	w.patch("Sandbox", leaving, "metadata: {finalizers: [example.com/hold]}")
	w.remove("Sandbox", leaving)
	await(w, "pool", func(p *extensions.SandboxWarmPool) bool { return p.Status.Replicas == 24 })
	w.equal("creates", len(w.writes("POST", "/sandboxes")), 25)
	w.remove("SandboxWarmPool", "pool")
}

func TestRecreateGivesTheNewImageAtOnceAndSparesClaimedSandboxes(t *testing.T) {
	w := exclusive(t)
	w.start(faults{lag: time.Second, lagging: "/sandboxtemplates"})
	w.template(plainPod)
	w.pool(2, "updateStrategy: {type: Recreate}")
	w.warm(2)
	w.claim("before")
	before := w.served("before")
	w.warm(2)
	w.patch("SandboxTemplate", "base", spec(secondPod))
	w.claim("after")
	w.equal("image", image(w.served("after")), "app:2")
	w.eventually(func() error {
		return unless(!slices.ContainsFunc(w.members(2), func(s agents.Sandbox) bool { return image(&s) != "app:2" }), "an old member is left")
	})
	w.equal("the earlier claim", []any{w.served("before").UID, image(w.served("before"))}, []any{before.UID, "app:1"})
}

func TestOnReplenishHandsOutOldMembers(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod)
		w.pool(1)
		w.warm(1)
		w.patch("SandboxTemplate", "base", spec(secondPod))
		w.settle()
		w.claim("job")
		w.equal("claimed, refilled", []string{image(w.served("job")), image(&w.warm(1)[0])}, []string{"app:1", "app:2"})
	})
}

func TestMetadataEditLeavesMembersCurrent(t *testing.T) {
	w := shared(t)
	w.template(plainPod)
	w.pool(1, "updateStrategy: {type: Recreate}")
	spare := w.warm(1)[0].Name
	w.patch("SandboxTemplate", "base", spec("podTemplate: {metadata: {labels: {team: b}}}"))
	w.claim("job")
	w.equal("sandbox", w.served("job").Name, spare)
	await(w, spare, func(p *corev1.Pod) bool { return p.Labels["team"] == "b" })
}

func TestMemberThatNoClaimWouldTakeIsReplaced(t *testing.T) {
	w := shared(t)
	w.template(plainPod)
	w.pool(2)
	members := w.warm(2)
	w.patch("Sandbox", members[0].Name, spec("replicas: 0"))
	w.patch("Sandbox", members[1].Name, spec("shutdownTime: "+in(time.Hour)))
	w.gone("Sandbox", members[0].Name)
	w.gone("Sandbox", members[1].Name)
	w.warm(2)
}

// age makes a member look as if its conditions had held for that long.
func (w *world) age(name string, by time.Duration) {
	w.eventually(func() error {
		member := w.sandboxIs(name)
		for i := range member.Status.Conditions {
			member.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-by))
		}
		return admin.Status().Update(ctx, member)
	})
}

func TestUnschedulableMemberIsReportedAndKept(t *testing.T) {
	w := shared(t)
	w.template(manualPod)
	w.pool(1)
	member := w.members(1)[0].Name
	w.report(member, unschedulable)
	w.warned("pool", api.ReasonUnschedulable)
	w.age(member, time.Hour)
	w.settle()
	w.equal("deletions", w.writes("DELETE"), []string{})
}

func TestSlowMembersAreReportedAndGivenMoreTime(t *testing.T) {
	w := shared(t)
	w.template(manualPod)
	w.pool(1)
	takeSixMinutes := func() string {
		member := w.members(1)[0].Name
		w.must(schedule(await[corev1.Pod](w, member)))
		w.report(member, "podIP: 10.200.0.1, podIPs: [{ip: 10.200.0.1}]")
		w.sandboxIs(member, "PodScheduled=True")
		w.age(member, 6*time.Minute)
		return member
	}
	w.gone("Sandbox", takeSixMinutes())
	second := takeSixMinutes()
	w.warned("pool", "SlowStart")
	w.settle()
	w.runPod(second)
	w.equal("member", w.warm(1)[0].Name, second)
}

func TestPoolReportsAMissingTemplateAndFillsOnceItExists(t *testing.T) {
	w := shared(t)
	w.pool(1)
	w.warned("pool", api.ReasonTemplateNotFound)
	w.template(plainPod)
	w.warm(1)
}
