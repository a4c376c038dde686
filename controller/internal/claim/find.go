package claim

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

func (p *pass) listOwned() {
	p.owned = slices.DeleteFunc(p.Kube.SandboxesOf(p.claim), func(s *agents.Sandbox) bool { return ownership.AliasOf(s) != "" })
}

// find returns the Sandbox that the claim already owns, or nil if it certainly owns none.
func (p *pass) find(ctx context.Context) (*agents.Sandbox, error) {
	name := p.claim.Status.Sandbox.Name
	if i := slices.IndexFunc(p.owned, func(s *agents.Sandbox) bool { return name == "" || s.Name == name }); i >= 0 {
		p.ledger.drop(p.entry)
		return p.owned[i], nil
	}
	pick := p.entry.pick
	switch {
	case pick != nil && (name == "" || name == pick.Name):
		return p.recall(ctx, pick)
	case name != "":
		return p.readOwned(ctx, name)
	default:
		return nil, nil
	}
}

// recall checks whether an earlier pass's pick became the claim's. This must be known before another Sandbox is picked.
func (p *pass) recall(ctx context.Context, pick *agents.Sandbox) (*agents.Sandbox, error) {
	var cached agents.Sandbox
	if metav1.IsControlledBy(pick, p.claim) && p.Kube.Get(ctx, client.ObjectKeyFromObject(pick), &cached) == nil &&
		cached.UID == pick.UID && p.Kube.Stale(&cached) {
		return pick, nil // The pick is bound, and the cache is only behind.
	}
	sandbox, err := p.readOwned(ctx, pick.Name)
	if err == nil && sandbox == nil {
		p.ledger.drop(p.entry)
	}
	return sandbox, err
}

// readOwned reads a Sandbox live, and returns it if the claim controls it.
func (p *pass) readOwned(ctx context.Context, name string) (*agents.Sandbox, error) {
	var sandbox agents.Sandbox
	if err := p.Kube.Live.Get(ctx, kubeapi.KeyInNamespace(p.claim, name), &sandbox); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	p.Kube.Saw(&sandbox)
	if !metav1.IsControlledBy(&sandbox, p.claim) || ownership.AliasOf(&sandbox) != "" {
		return nil, nil
	}
	return &sandbox, nil
}
