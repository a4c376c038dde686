package find

import (
	"context"
	"time"

	"github.com/paddock-sandbox/paddock/internal/routerwire"
)

// source is where records come from: the watches, or the API server itself.
type source interface {
	// sandbox returns nil when there is none.
	sandbox(ctx context.Context, namespace, name string) (*sandbox, error)
	pods(ctx context.Context, owner *sandbox) ([]*pod, error)
}

// view is what a source knows about one name.
type view struct {
	// named has the name. actual is the same, or what named is an alias of.
	// Either is nil when there is none.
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
	if v.actual.suspended {
		return Endpoint{}, q.refuse(routerwire.CodeSuspended, "is suspended; set operatingMode to Running, or replicas to 1, to resume it")
	}
	sleep := v.actual.sleep
	endpoint := Endpoint{Name: v.actual.Name, SandboxUID: string(v.actual.UID), Sleep: sleep}
	if sleep.Asleep || sleep.Saving {
		return endpoint, nil
	}
	if p := servingPod(v.pods, sleep.Waking); p != nil {
		endpoint.PodUID, endpoint.IP = string(p.UID), p.ip
		return endpoint, nil
	}
	if sleep.Waking {
		return endpoint, nil
	}
	if len(v.pods) == 1 && v.pods[0].finished {
		return Endpoint{}, q.refuse(routerwire.CodeFinished, "has finished: its pod has exited")
	}
	state := "is not ready"
	if v.actual.notReady != "" {
		state += " (" + v.actual.notReady + ")"
	}
	return Endpoint{}, q.refuse(routerwire.CodeNotReady, state+"; wait for its Ready condition")
}

func (v view) check(q Query) error {
	s := v.actual
	switch {
	case q.ClaimedOnly && !v.claimed():
		// One answer for missing, spare and bare: this caller may not tell them apart.
		return q.refuse(routerwire.CodeForbidden, "does not exist or is not claimed; to reach others takes create on sandboxes/proxy")
	case q.OnlyUID != "" && (s == nil || q.OnlyUID != string(s.UID)):
		return q.refuse(routerwire.CodeForbidden, "is gone, or is not the one that this token was minted for")
	case v.named == nil:
		return q.refuse(routerwire.CodeNotFound, "does not exist")
	case s == nil:
		return q.refuse(routerwire.CodeNotFound, "is an alias, and its claim has no sandbox of the name it points to")
	case v.named.DeletionTimestamp != nil || s.DeletionTimestamp != nil:
		return q.refuse(routerwire.CodeNotFound, "is being deleted")
	case q.UID != "" && q.UID != string(v.named.UID) && q.UID != string(s.UID):
		return q.refuse(routerwire.CodeNotFound, "does not have the UID in "+routerwire.HeaderUID+"; it may have been replaced")
	case s.sleep.Quarantined:
		return q.refuse(routerwire.CodeQuarantined, "is quarantined after an alert; `paddock alerts` shows it, and an operator can release it")
	case s.spare:
		return q.refuse(routerwire.CodeUnclaimed, "is a warm pool's spare; create a SandboxClaim to get one")
	case s.expired || (!s.shutdown.IsZero() && !time.Now().Before(s.shutdown)):
		return q.refuse(routerwire.CodeExpired, "has expired: its shutdownTime or its policy's maxLifetime has passed")
	}
	return nil
}

// servingPod returns the one live pod if it is ready. Of two it picks neither.
func servingPod(pods []*pod, waking bool) *pod {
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
	if live == nil || (!live.ready && (!waking || !live.restored)) || !live.ip.IsValid() {
		return nil
	}
	return live
}

func (q Query) refuse(code routerwire.Code, state string) error {
	return routerwire.Errorf(code, "sandbox %s in namespace %s %s", q.Name, q.Namespace, state)
}
