package lab_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// podsOf names the pods of one of the release's parts, once it has no rollout under way.
func podsOf(t *testing.T, component string) []string {
	labtest.Release.Kubectl(t, "rollout", "status", "deployment/paddock-"+component, labtest.Patience)
	pods := strings.Fields(labtest.Release.Kubectl(t, "get", "pods", "--selector=paddock.dev/component="+component,
		`--output=go-template={{range .items}}{{if not .metadata.deletionTimestamp}}pod/{{.metadata.name}} {{end}}{{end}}`))
	if len(pods) != 2 {
		t.Fatalf("the %s has the pods %q, want two", component, pods)
	}
	return pods
}

func leader(t *testing.T) string {
	pod, _, _ := strings.Cut(labtest.Release.Get(t, "lease/paddock-controller", "{.spec.holderIdentity}"), "_")
	return "pod/" + pod
}

func TestStandbyServesAClaimWhenTheLeaderGoes(t *testing.T) {
	ns, release := labtest.NewNamespace(t), labtest.Release
	ns.Apply(t, labtest.Example(t, "pool.yaml"))
	ns.Await(t, "sandboxwarmpool/python", "{.status.readyReplicas}", "1")
	pods, first := podsOf(t, "controller"), leader(t)
	standby := slices.DeleteFunc(pods, func(pod string) bool { return pod == first })
	if len(standby) != 1 {
		t.Fatalf("the leader %s is not one of the controller's pods", first)
	}

	// Scaling down ends the leader with no replacement, which could win the lease before the standby.
	release.Kubectl(t, "annotate", first, "controller.kubernetes.io/pod-deletion-cost=-1")
	release.Kubectl(t, "scale", "deployment/paddock-controller", "--replicas=1")
	t.Cleanup(func() { release.Kubectl(t, "scale", "deployment/paddock-controller", "--replicas=2") })
	release.Kubectl(t, "wait", first, "--for=delete", labtest.Patience)

	ns.Apply(t, labtest.Claim("after", "python"))
	ns.AwaitReady(t, "sandboxclaim/after")
	if got := leader(t); got != standby[0] {
		t.Errorf("%s leads, want the standby %s", got, standby[0])
	}
}
