package e2b

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func TestACreateSaysWhyItsSandboxIsStuck(t *testing.T) {
	claims, err := newClaimWatch(nil)
	if err != nil {
		t.Fatal(err)
	}
	for reason, wait := range map[string]time.Duration{
		api.ReasonRuntimeClassMissing: 0,
		api.ReasonImageUnavailable:    retryTime,
		api.ReasonStartFailed:         retryTime,
		api.ReasonUnschedulable:       patience, // An autoscaler may be adding a node.
	} {
		// The clock in here is simulated.
		synctest.Test(t, func(t *testing.T) {
			claim := &extensions.SandboxClaim{}
			claim.Status.Conditions = []metav1.Condition{
				{Type: api.ConditionReady, Status: metav1.ConditionFalse, Message: "the cause"},
				{Type: api.ConditionStuck, Status: metav1.ConditionTrue, Reason: reason, Message: "the cause"},
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			began := time.Now()
			_, err := claims.awaitStart(ctx, claim)
			if err == nil || !strings.Contains(err.Error(), "the cause") || time.Since(began) != wait {
				t.Errorf("%s: got %v after %v, want the cause after %v", reason, err, time.Since(began), wait)
			}
		})
	}
}
