package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

const claimMetadata = `additionalPodMetadata: {labels: {sandbox.users.io/user: ann}, annotations: {example.com/note: hello}}`

func TestWarmClaimTakesASpareForGood(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod, volume)
		w.pool(1)
		spare := w.warm(1)[0]
		w.equal("the pool's mark", await[corev1.Pod](w, spare.Name).Annotations[api.AnnotationSafeToEvict], "true")
		w.equal("spare", []any{strings.HasPrefix(spare.Name, "pool-"), spare.Labels[api.LabelPoolHash]}, []any{true, naming.Hash("pool")})
		await(w, "base", func(t *extensions.SandboxTemplate) bool {
			return t.Labels[api.LabelTemplateHash] == naming.Hash("base")
		})

		w.claim("job")
		box := w.served("job")
		claim := await(w, "job", func(c *extensions.SandboxClaim) bool { return c.Annotations[api.AnnotationSandboxName] == spare.Name })
		_, err := time.Parse(time.RFC3339Nano, claim.Annotations[api.AnnotationFirstObserved])
		w.must(err)
		w.equal("status", claim.Status.Sandbox, extensions.ClaimedSandbox{Name: spare.Name, LegacyName: w.either(spare.Name, ""), PodIPs: spare.Status.PodIPs})
		w.equal("labels", box.Labels, map[string]string{
			api.LabelLaunchType: "warm", api.LabelClaimUID: string(claim.UID), api.LabelTemplateHash: naming.Hash("base"), api.LabelCreatedBy: "controller",
		})
		w.equal("annotations", []string{box.Annotations[api.AnnotationTemplate], box.Annotations[api.AnnotationPodName]}, []string{"base", spare.Name})
		await(w, spare.Name, func(p *corev1.Pod) bool {
			return p.Annotations[api.AnnotationSafeToEvict] == "false" && p.Labels[api.LabelPoolHash] == ""
		})

		w.remove("SandboxClaim", "job")
		w.gone("Pod", spare.Name)
		w.gone("PersistentVolumeClaim", "data-"+spare.Name)
		w.equal("reused", w.warm(1)[0].UID == spare.UID, false)
	})
}

func TestEachWayOfNamingASource(t *testing.T) {
	t.Parallel()
	for reference, want := range map[string]string{
		"sandboxTemplateRef: {name: base}, warmpool: default":       "warm",
		"sandboxTemplateRef: {name: base}, warmpool: pool":          "warm",
		"sandboxTemplateRef: {name: base}, warmpool: none":          "cold",
		"sandboxTemplateRef: {name: base}, warmpool: empty":         "cold",
		"sandboxTemplateRef: {name: base}, warmPoolRef: {name: ''}": "warm",
		"warmPoolRef: {name: shadow-pool-base}":                     "warm",
		"warmPoolRef: {name: empty}":                                "cold",
	} {
		t.Run(reference, func(t *testing.T) {
			w := shared(t)
			w.template(plainPod)
			w.create("SandboxWarmPool", "empty", spec("replicas: 0, sandboxTemplateRef: {name: base}"))
			w.pool(1)
			w.warm(1)
			w.create("SandboxClaim", "job", "metadata: {labels: {agents.x-k8s.io/created-by: go-client}}, "+spec(reference))
			box := w.served("job")
			w.equal("sandbox", []any{launchType(box), box.Name == "job", box.Labels[api.LabelCreatedBy]}, []any{want, want == "cold", "go-client"})
		})
	}
}

func TestUnfitSparesAreSkipped(t *testing.T) {
	t.Parallel()
	const hold = "metadata: {finalizers: [example.com/hold]}"
	for name, spoil := range map[string]func(w *world, spare string){
		"no address": func(*world, string) {},
		"terminating": func(w *world, spare string) {
			w.patch("Sandbox", spare, hold)
			w.remove("Sandbox", spare)
		},
		"pod terminating": func(w *world, spare string) {
			w.patch("Pod", spare, hold)
			w.remove("Pod", spare)
		},
		"cordoned": func(w *world, _ string) { w.patch("Node", w.namespace, spec("unschedulable: true")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := shared(t)
			w.template(`podTemplate: {spec: {nodeSelector: {node: ` + w.node().Name + `}, containers: [{name: main, image: manual}]}}`)
			w.pool(1)
			spare := w.members(1)[0].Name
			if name != "no address" {
				w.runPod(spare)
				w.warm(1)
			}
			spoil(w, spare)
			w.settle()
			w.claim("job")
			w.equal("sandbox", w.claimIs("job", "Ready=False").Status.Sandbox.Name, "job")
			// The pool replaces a spare on a cordoned node, so that it holds up no drain.
			testenv.Eventually(t, func() error {
				if member := w.members(1)[0].Name; (member != spare) != (name == "cordoned") {
					return fmt.Errorf("the pool had %s and has %s", spare, member)
				}
				return nil
			})
		})
	}
}

func TestClaimMetadataReachesThePodAndFollowsEdits(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(`podTemplate: {metadata: {labels: {team: a}}, spec: {containers: [{name: main, image: app}]}}`)
		w.coldClaim("cold", claimMetadata)
		w.served("cold")
		w.pool(1)
		w.warm(1)
		w.claim("warm", claimMetadata)
		for _, name := range []string{"warm", "cold"} {
			box := w.served(name)
			w.equal("launch", launchType(box), name)
			await(w, box.Name, func(p *corev1.Pod) bool {
				return p.Labels["sandbox.users.io/user"] == "ann" && p.Annotations["example.com/note"] == "hello"
			})
			w.patch("SandboxClaim", name, spec("additionalPodMetadata: {labels: {sandbox.users.io/user: bob}, annotations: null}"))
			await(w, box.Name, func(p *corev1.Pod) bool {
				return p.Labels["sandbox.users.io/user"] == "bob" && p.Annotations["example.com/note"] == ""
			})
			w.patch("SandboxClaim", name, spec("additionalPodMetadata: {labels: {team: b}}"))
			w.claimIs(name, "Ready=False/InvalidMetadata")
			w.equal("the template's label", await[corev1.Pod](w, box.Name).Labels["team"], "a")
			w.patch("SandboxClaim", name, spec("additionalPodMetadata: null"))
			w.served(name)
		}
	})
}

func TestEnvAndVolumesNeedTheTemplatesConsentAndStartCold(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod)
		w.pool(1)
		w.warm(1)
		w.claim("env", "env: [{name: MODE, value: fast}]")
		w.claim("disk", volume)
		w.claimIs("env", "Ready=False/EnvVarsInjectionRejected")
		w.claimIs("disk", "Ready=False/VolumeClaimTemplatesError")
		w.patch("SandboxTemplate", "base", spec("envVarsInjectionPolicy: Allowed, volumeClaimTemplatesPolicy: Allowed"))
		w.equal("launch", []string{launchType(w.served("env")), launchType(w.served("disk"))}, []string{"cold", "cold"})
		w.equal("env", await[corev1.Pod](w, "env").Spec.Containers[0].Env[:1], []corev1.EnvVar{{Name: "MODE", Value: "fast"}})
		w.equal("volume", w.exists("PersistentVolumeClaim", "data-disk"), true)
	})
}

func TestAClaimOutwaitsItsPatienceForASpareThatIsAheadOfIt(t *testing.T) {
	w := shared(t)
	w.template(manualPod)
	w.pool(1)
	spare := w.members(1)[0].Name
	w.must(schedule(await[corev1.Pod](w, spare)))
	w.sandboxIs(spare, "PodScheduled=True")
	w.claim("late")
	time.Sleep(3 * time.Second)
	w.equal("a cold sandbox", w.exists("Sandbox", "late"), false)
	w.runPod(spare)
	w.equal("the claim's sandbox", w.served("late").Name, spare)
}
