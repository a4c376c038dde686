package core

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const fixEarlySDK = "Check that the controller and the router come from the same release, and that no service mesh stands before the router."

var earlySDKCases = []suite.Case{{
	Name:      "early-sdk-warm",
	Behaviour: "The calls of agent-sandbox's Python SDK 0.2.1 get a warm sandbox under the claim's name.",
	Needs:     needs(cluster.V1Alpha1, cluster.Router, cluster.Guest),
	Fix:       fixEarlySDK,
	Run: func(t *suite.T) {
		admitWithoutCredentials(t)
		template := fixture.GuestTemplate(t, t.Options.Images.Busybox)
		spare := spareOf(t, fixture.Fill(t, template, 1))
		suite.Equal(t, "the Sandbox that ran the command", replayEarlySDK(t, template), spare.Name)
	},
}, {
	Name:      "early-sdk-cold",
	Behaviour: "The calls of agent-sandbox's Python SDK 0.2.1 work with a template that has no pool.",
	Needs:     needs(cluster.V1Alpha1, cluster.Router, cluster.Guest),
	Fix:       fixEarlySDK,
	Run: func(t *suite.T) {
		admitWithoutCredentials(t)
		template := fixture.GuestTemplate(t, t.Options.Images.Busybox)
		t.Create(template)
		replayEarlySDK(t, template)
	},
}}

func admitWithoutCredentials(t *suite.T) {
	if t.Cluster.RouterURL != "" {
		t.NotRun("the SDK sends no credentials, which works through a port-forward or from a pod; run without --router-url")
	}
	t.Patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.Namespace()}},
		`{"metadata":{"labels":{%q:"true",%q:"true"}}}`, api.LabelRouterPortForward, api.LabelRouterPodIdentity)
}

// replayEarlySDK makes exactly the calls that agent-sandbox's Python SDK 0.2.1 makes. Like that SDK, it never reads the
// claim. It returns the name of the Sandbox that ran the command.
func replayEarlySDK(t *suite.T, template *extensions.SandboxTemplate) string {
	claim := templateClaim(template, fmt.Sprintf("sandbox-claim-%08x", rand.Uint32()))
	t.Alpha().Create(claim)
	sandbox := watchUntilReady(t.Alpha(), claim.Name)
	pod := cmp.Or(sandbox.Annotations[api.AnnotationPodName], sandbox.Name)
	host := cmp.Or(sandbox.Annotations[api.AnnotationAliasOf], sandbox.Name)
	route := fixture.Route{Namespace: claim.Namespace, Name: claim.Name}.Anonymous().With(routerwire.HeaderPort, "8888")
	suite.Equal(t, "the reply", execute(t, route, command{Command: "hostname"}), executed{Stdout: host + "\n"})
	t.Alpha().Delete(claim)

	t.AwaitGone(sandbox, &corev1.Pod{ObjectMeta: fixture.Named(t, pod)})
	return host
}

func watchUntilReady(t *suite.T, name string) *agents.Sandbox {
	ctx, cancel := context.WithTimeout(t.Ctx, t.Options.Patience)
	defer cancel()
	watch, err := t.Kube.Watch(ctx, &agents.SandboxList{}, client.InNamespace(t.Namespace()), client.MatchingFields{"metadata.name": name})
	t.Must(err, "watch the Sandbox "+name)
	defer watch.Stop()
	seen := "no Sandbox of that name"
	for event := range watch.ResultChan() {
		if sandbox, ok := event.Object.(*agents.Sandbox); ok {
			if fixture.Condition(sandbox, api.ConditionReady).Status == metav1.ConditionTrue {
				return sandbox
			}
			seen = fmt.Sprintf("conditions %v", sandbox.Status.Conditions)
		}
	}
	t.Fail("a Ready Sandbox with the claim's name, "+name, "%s", seen)
	return nil
}
