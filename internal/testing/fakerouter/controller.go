package fakerouter

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// The name of a claim's pool selects the status that the fake controller gives the claim. With any other name, the
// claim gets a warm sandbox.
const (
	PoolEmpty   = "empty"   // a cold sandbox
	PoolStuck   = "stuck"   // not ready, with StuckMessage
	PoolMissing = "missing" // a final failure

	StuckMessage = "no node has 64 CPUs"
)

func (s *Stand) playController(t testing.TB) {
	claims, err := s.cluster.Client.Watch(t.Context(), &extensions.SandboxClaimList{}, client.InNamespace(s.Namespace))
	must(t, err)
	go func() {
		for event := range claims.ResultChan() {
			if claim, ok := event.Object.(*extensions.SandboxClaim); ok && event.Type == watch.Added {
				_ = s.Settle(t.Context(), claim, claim.Spec.WarmPoolRef.Name) // The claim may have gone.
			}
		}
	}()
}

// Settle writes the status that a claim on pool would get.
func (s *Stand) Settle(ctx context.Context, claim *extensions.SandboxClaim, pool string) error {
	ready := metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: api.ReasonDependenciesReady, LastTransitionTime: metav1.Now()}
	claim.Status.Sandbox.Name = claim.Name
	switch pool {
	case PoolEmpty:
	case PoolStuck:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, api.ReasonSandboxNotReady, StuckMessage
	case PoolMissing:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, api.ReasonWarmPoolNotFound, "no such pool"
	default:
		claim.Status.Sandbox.Name = pool + "-spare"
	}
	claim.Status.Conditions = []metav1.Condition{ready}
	return s.cluster.Client.Status().Update(ctx, claim)
}
