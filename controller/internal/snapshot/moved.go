package snapshot

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// slowMove is how long a move may take before it is reported as stalled. With default settings, the drain is still
// waiting then.
const slowMove = 2 * time.Minute

// setMoved sets the Moved condition of a snapshot on a cordoned node. It returns the time that the move has left, or
// the Problem that keeps the snapshot there.
func setMoved(snapshot *v1alpha1.SandboxSnapshot, now time.Time) (time.Duration, *kubestatus.Problem) {
	status := &snapshot.Status
	conditions := kubestatus.Conditions{List: &status.Conditions, Generation: snapshot.Generation, Now: now}
	target, agent := fmt.Sprintf("node %q", status.MoveTo), status.MoveTo
	if uploading(snapshot) {
		target, agent = "the store", status.Holder()
	}
	left := slowMove
	if moved := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionMoved); moved != nil {
		switch moved.Reason {
		case v1alpha1.ReasonMoving:
			left -= now.Sub(moved.LastTransitionTime.Time)
		case v1alpha1.ReasonMoveStalled:
			left = 0
		}
	}

	var problem *kubestatus.Problem
	switch {
	case agent == "":
		problem = kubestatus.Problemf(v1alpha1.ReasonNoDestination,
			"The snapshot's only copy is on cordoned node %q, and no other node can take it. "+
				"Add or uncordon a node before you remove this one.", status.Holder())
	case left <= 0:
		problem = kubestatus.Problemf(v1alpha1.ReasonMoveStalled,
			"The snapshot's only copy is still on cordoned node %q, and has not reached %s. Keep that node. "+
				"Unless the snapshot is large, read the log of paddock-node on %q.",
			status.Holder(), target, agent)
	default:
		conditions.Set(v1alpha1.ConditionMoved, metav1.ConditionUnknown, v1alpha1.ReasonMoving,
			"The snapshot is being copied to "+target+".")
		return left, nil
	}
	conditions.Set(v1alpha1.ConditionMoved, metav1.ConditionFalse, problem.Reason, problem.Message)
	return 0, problem
}
