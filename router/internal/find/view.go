package find

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// source is where records come from: the watches, or the API server itself.
type source interface {
	// sandbox returns nil when there is none.
	sandbox(ctx context.Context, namespace, name string) (*sandbox, error)
	pods(ctx context.Context, owner *sandbox) ([]*pod, error)
}

// view is what a source knows about one name.
type view struct {
	// named is the Sandbox with that name. actual is the same Sandbox or, if named is an alias, the one that it points
	// to. Either is nil if it does not exist.
	named, actual *sandbox
	pods          []*pod
}

func look(ctx context.Context, from source, namespace, name string) (view, error) {
	named, err := from.sandbox(ctx, namespace, name)
	if named == nil {
		return view{}, err
	}
	actual := named
	if named.aliasOf != "" { // Only a claimed Sandbox can be an alias.
		actual, err = from.sandbox(ctx, namespace, named.aliasOf)
		if actual == nil || actual.claim != named.claim || actual.aliasOf != "" {
			return view{named: named}, err
		}
	}
	pods, err := from.pods(ctx, actual)
	return view{named, actual, pods}, err
}

func (v view) claimed() bool { return v.named != nil && v.named.claim != "" }

func (v view) endpoint(q Query) (Endpoint, error) {
	if err := v.check(q); err != nil {
		return Endpoint{}, err
	}
	s, status := v.actual, v.actual.status
	if q.KnownLoss != nil && status.Loss.Time.After(*q.KnownLoss) {
		return Endpoint{}, &routerwire.Error{
			Code: routerwire.CodeLost, Loss: status.Loss, Detail: s.describe("has lost work: " + status.Loss.Message),
		}
	}
	if status.Suspended {
		return Endpoint{}, s.refuse(routerwire.CodeSuspended, "is suspended; run "+s.command("resume"))
	}
	endpoint := Endpoint{Name: s.Name, SandboxUID: string(s.UID), Title: s.title, Status: status}
	switch status.Phase {
	case api.PhaseFallingAsleep, api.PhaseAsleep, api.PhaseMoving, api.PhaseSuspending, api.PhaseSuspended:
		// Hold the request, because the pod may be frozen at any moment. Suspending and Suspended get here only if the
		// owner has already resumed the sandbox.
		return endpoint, nil
	default:
	}
	if p := servingPod(v.pods, status.Phase); p != nil {
		endpoint.PodUID, endpoint.IP, endpoint.GuestPort = string(p.UID), p.ip, p.guestPort
		return endpoint, nil
	}
	switch {
	case status.Phase == api.PhaseWaking:
		return endpoint, nil
	case status.Phase == api.PhaseFinished || (len(v.pods) == 1 && v.pods[0].finished):
		return Endpoint{}, s.refuse(routerwire.CodeFinished, "has finished: its pod has exited; "+s.command("why")+" has the cause")
	case status.Phase == api.PhaseRunning && !slices.ContainsFunc(v.pods, func(p *pod) bool { return p.DeletionTimestamp == nil }):
		return endpoint, nil // Its pod is being evicted or has gone, and the phase will follow.
	case status.Stuck != "":
		return Endpoint{}, s.refuse(routerwire.CodeNotReady, "is not ready ("+status.Stuck+"); "+s.command("why")+" has the fix")
	default:
		return Endpoint{}, s.refuse(routerwire.CodeNotReady, "is not ready; wait for its Ready condition, or run "+s.command("why"))
	}
}

func (v view) check(q Query) error {
	s := v.actual
	switch {
	case q.OnlyUID != "" && (s == nil || q.OnlyUID != string(s.UID)):
		return q.refuse(routerwire.CodeForbidden, "is gone, or is not the one that this token was minted for")
	case q.ClaimUID != "" && (!v.claimed() || q.ClaimUID != string(v.named.claim)):
		// Give the same answer for a missing, a spare and an unclaimed sandbox.
		return q.refuse(routerwire.CodeNotFound,
			"is gone: its claim was deleted or has expired, and a later claim of that name is another sandbox")
	case q.ClaimedOnly && !v.claimed():
		// Give the same answer for a missing, a spare and an unclaimed sandbox, which this caller may not tell apart.
		return q.refuse(routerwire.CodeForbidden,
			"does not exist or is not claimed; an unclaimed sandbox needs the permission create on sandboxes/proxy")
	case v.named == nil:
		return q.refuse(routerwire.CodeNotFound, "does not exist")
	case s == nil:
		return q.refuse(routerwire.CodeNotFound, "is an alias, and its claim has no sandbox of the name it points to")
	case v.named.DeletionTimestamp != nil || s.DeletionTimestamp != nil:
		return s.refuse(routerwire.CodeNotFound, "is being deleted")
	case q.UID != "" && q.UID != string(v.named.UID) && q.UID != string(s.UID):
		return q.refuse(routerwire.CodeNotFound, "does not have the UID in "+routerwire.HeaderUID+"; it may have been replaced")
	case s.status.Quarantined:
		return s.refuse(routerwire.CodeQuarantined,
			"is quarantined after an alert; `paddock alerts` shows it, and an operator can release it")
	case s.spare:
		return s.refuse(routerwire.CodeUnclaimed, "is a warm pool's spare; create a SandboxClaim to get one, as `paddock create` does")
	case s.status.Phase == api.PhaseExpired || (!s.shutdown.IsZero() && !time.Now().Before(s.shutdown)):
		return s.refuse(routerwire.CodeExpired, "has expired: its shutdownTime or its policy's maxLifetime has passed")
	}
	return nil
}

// servingPod returns the sandbox's only live pod, if that is ready. If two pods are live, it returns nil.
func servingPod(pods []*pod, phase api.Phase) *pod {
	var live *pod
	for _, p := range pods {
		if p.finished || p.DeletionTimestamp != nil {
			continue
		}
		if live != nil {
			return nil
		}
		live = p
	}
	if live == nil || !live.ip.IsValid() {
		return nil
	}
	// The node agent's announcement stays on a pod after its node stops responding. Only the Unready phase shows that.
	if live.ready || (live.announced && phase != api.PhaseUnready) || (live.restored && phase == api.PhaseWaking) {
		return live
	}
	return nil
}

func (q Query) refuse(code routerwire.Code, state string) error {
	return routerwire.Errorf(code, "sandbox %s in namespace %s %s", q.Name, q.Namespace, state)
}

// refuse names the sandbox by its claim, so use it only for a caller who may know that the sandbox exists.
func (s *sandbox) refuse(code routerwire.Code, state string) error {
	return &routerwire.Error{Code: code, Detail: s.describe(state)}
}

func (s *sandbox) describe(state string) string {
	return fmt.Sprintf("sandbox %s in namespace %s %s", s.title, s.Namespace, state)
}

func (s *sandbox) command(verb string) string {
	return fmt.Sprintf("`paddock %s %s -n %s`", verb, s.title, s.Namespace)
}
