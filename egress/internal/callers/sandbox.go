package callers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/tally"
)

// What one sandbox may ask of one replica, each second and at once.
const (
	LookupRate, LookupBurst   = 200, 1000
	RequestRate, RequestBurst = 200, 2000
	// MaxOpenLookups keeps a sandbox that asks about a slow domain from tying up the cluster's DNS.
	MaxOpenLookups = 128
)

// Sandbox is one pod of a sandbox, for as long as its addresses are known to be its own.
type Sandbox struct {
	Namespace, Name string
	UID, Pod        types.UID
	// Lookups and Requests limit its DNS questions and its proxy requests.
	Lookups, Requests *rate.Limiter
	OpenLookups       atomic.Int32
	// Allowed and Denied count decisions. They are here so that they go when the pod does.
	Allowed, Denied atomic.Uint64
	// Tally counts decisions by host. All the pods of a Sandbox share it.
	Tally *tally.Record
	// FloodLog thins out the log lines about a limit that it keeps hitting.
	FloodLog rate.Sometimes

	confirmation confirmation

	mu     sync.Mutex
	policy *allow.Policy
	holds  map[*hold]struct{}
}

type hold struct {
	check  func(*allow.Policy) *allow.Denial
	cancel context.CancelCauseFunc
}

// nothing is the policy of a pod that no rules select, or that is gone.
var nothing = &allow.Policy{}

func (s *Sandbox) tallyKey() tally.Key { return tally.Key{Namespace: s.Namespace, UID: s.UID} }

// newSandbox holds the Sandbox's tally, which the caller must release when the pod goes.
func (d *Directory) newSandbox(pod *Pod) *Sandbox {
	s := &Sandbox{
		Namespace: pod.Namespace, Name: pod.Sandbox, UID: pod.SandboxUID, Pod: pod.UID,
		Lookups: rate.NewLimiter(LookupRate, LookupBurst), Requests: rate.NewLimiter(RequestRate, RequestBurst),
		FloodLog: rate.Sometimes{Interval: time.Second},
		policy:   nothing, confirmation: confirmation{reads: rate.NewLimiter(confirmRate, confirmRate)},
	}
	s.Tally = d.Tallies.Hold(s.tallyKey())
	return s
}

// Policy returns the sandbox's rules as they are now.
func (s *Sandbox) Policy() *allow.Policy {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.policy
}

// Hold runs check on the sandbox's policy, now and after every change until ctx ends.
// It returns a denial that comes now, and passes a later one to cancel.
func (s *Sandbox) Hold(ctx context.Context, cancel context.CancelCauseFunc, check func(*allow.Policy) *allow.Denial) *allow.Denial {
	s.mu.Lock()
	defer s.mu.Unlock()
	if denial := check(s.policy); denial != nil {
		return denial
	}
	if s.holds == nil {
		s.holds = map[*hold]struct{}{}
	}
	h := &hold{check, cancel}
	s.holds[h] = struct{}{}
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.holds, h)
	})
	return nil
}

func (s *Sandbox) setPolicy(policy *allow.Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.policy == policy {
		return
	}
	s.policy = policy
	for h := range s.holds {
		if h.check(policy) != nil {
			h.cancel(allow.Denyf(allow.Revoked, "The rule that allowed this connection was removed, or the sandbox's pod is ending."))
		}
	}
}
