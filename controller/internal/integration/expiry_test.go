package integration

import (
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func TestExpiredSandboxKeepsOnlyItsVolumeAndWritesStop(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.sandbox("kept", plainPod, volume)
		w.sandbox("deleted", plainPod, "shutdownPolicy: Delete", "shutdownTime: "+in(2*time.Second))
		w.sandboxIs("kept", "Ready=True")
		w.patch("Sandbox", "kept", spec("shutdownTime: "+in(2*time.Second)))
		box := w.sandboxIs("kept", "Ready=False/SandboxExpired")
		w.equal("early", time.Now().Before(box.Spec.ShutdownTime.Time), false)
		w.equal("status", box.Status, agents.SandboxStatus{Conditions: box.Status.Conditions})
		w.gone("Pod", "kept")
		w.gone("Service", "kept")
		w.gone("Sandbox", "deleted")
		w.settle()
		w.equal("volume deleted", await[corev1.PersistentVolumeClaim](w, "data-kept").DeletionTimestamp != nil, false)
	})
}

func TestExpiredClaimSaysSoAndThenFollowsItsPolicy(t *testing.T) {
	inBothVersions(t, func(w *world) {
		var told sync.Map
		w.observe(&extensions.SandboxClaimList{}, func(object client.Object, deleted bool) {
			if !deleted && has(object.(*extensions.SandboxClaim).Status.Conditions, "Ready=False/ClaimExpired") {
				told.Store(object.GetName(), true)
			}
		})
		w.template(plainPod)
		policies := map[string]string{"kept": "null", "deleted": "Delete", "foreground": "DeleteForeground"}
		for name, policy := range policies {
			w.coldClaim(name)
			w.served(name)
			w.patch("SandboxClaim", name, spec("lifecycle: {shutdownPolicy: "+policy+", shutdownTime: "+in(2*time.Second)+"}"))
		}
		for name := range policies {
			w.gone("Sandbox", name)
			w.gone("Pod", name)
			w.eventually(func() error { _, ok := told.Load(name); return unless(ok, "%s never said ClaimExpired", name) })
		}
		w.gone("SandboxClaim", "deleted")
		w.gone("SandboxClaim", "foreground")
		w.equal("addresses", len(w.claimIs("kept", "Ready=False/ClaimExpired").Status.Sandbox.PodIPs), 0)
	})
}

func TestTTLCountsFromTheEndOfThePod(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod)
		w.coldClaim("job", "lifecycle: {ttlSecondsAfterFinished: 2}")
		w.served("job")
		w.report("job", "phase: Succeeded")
		claim := w.claimIs("job", "Ready=False/ClaimExpired", "Finished=True/PodSucceeded")
		ended := meta.FindStatusCondition(claim.Status.Conditions, api.ConditionFinished).LastTransitionTime
		w.equal("early", time.Since(ended.Time) < 2*time.Second, false)
		w.gone("Sandbox", "job")
		w.claimIs("job", "Ready=False/ClaimExpired", "Finished=True/PodSucceeded")
	})
}

func TestMaximumLifetimeReclaimsAnAbandonedClaim(t *testing.T) {
	w := exclusive(t)
	w.start(faults{})
	w.template(plainPod)
	w.coldClaim("job", "lifecycle: {ttlSecondsAfterFinished: 1}")
	w.served("job")
	// The limit is for every claim in the cluster, those of earlier tests too.
	w.restart(faults{}, "--max-claim-lifetime=2s")
	w.claimIs("job", "Ready=False/ClaimExpired")
	w.gone("Pod", "job")
}
