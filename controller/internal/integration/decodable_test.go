package integration

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// One stored object that does not decode would stop the cache of its kind, for every tenant.
func TestValuesThatWouldNotDecodeAreRefused(t *testing.T) {
	w := shared(t)
	const claim = "warmPoolRef: {name: pool}"
	container := func(fields string) string {
		return "podTemplate: {spec: {containers: [{name: main, image: app, " + fields + "}]}}"
	}
	for _, c := range []struct{ kind, fields string }{
		{"SandboxClaim", spec(claim, `lifecycle: {shutdownTime: "2099-01-31t18:00:00z"}`)},
		{"SandboxClaim", spec(claim, `lifecycle: {shutdownTime: "2099-01-31T18:00:00+99:99"}`)},
		{"SandboxClaim", spec(claim, `lifecycle: {ttlSecondsAfterFinished: 4294967296}`)},
		{"SandboxClaim", spec(claim, `volumeClaimTemplates: [{metadata: {name: v}, spec: {resources: {requests: {storage: "1e1.5"}}}}]`)},
		{"Sandbox", spec(plainPod, `shutdownTime: "2099-01-31T18:00:00x5Z"`)},
		{"Sandbox", spec(container(`resources: {limits: {cpu: "1e999999999"}}`))},
		{"SandboxTemplate", spec(container("readinessProbe: {tcpSocket: {port: 4294967296}}"))},
	} {
		if err := admin.Create(ctx, w.object(c.kind, "x", c.fields), client.DryRunAll); !apierrors.IsInvalid(err) {
			t.Errorf("%s %s: got %v, want it refused as invalid", c.kind, c.fields, err)
		}
	}
}
