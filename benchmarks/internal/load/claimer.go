package load

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// Claimer makes claims in one namespace, and sees them turn Ready on one shared watch.
type Claimer struct {
	Kube      client.Client
	Namespace string
	Timeout   time.Duration
	// Floor makes the Claimer mark each claim Ready itself, with one status write. That is the least that any
	// controller must do, so it measures the API server alone.
	Floor bool

	mu      sync.Mutex
	made    int
	waiting map[string]chan Sample
}

// Listen subscribes to changes of claims, and must be called before the first claim. It takes an informer because an
// informer resumes its watch when the API server closes it.
func (c *Claimer) Listen(claims cache.Informer) error {
	c.waiting = map[string]chan Sample{}
	_, err := claims.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { c.saw(object.(*extensions.SandboxClaim)) },
		UpdateFunc: func(_, object any) { c.saw(object.(*extensions.SandboxClaim)) },
	})
	return err
}

func (c *Claimer) saw(claim *extensions.SandboxClaim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ready := c.waiting[claim.Name]; ready != nil && meta.IsStatusConditionTrue(claim.Status.Conditions, api.ConditionReady) {
		// A cold sandbox is named after its claim, and a warm one by its pool.
		ready <- Sample{Done: time.Now(), Sandbox: claim.Status.Sandbox.Name, Warm: claim.Status.Sandbox.Name != claim.Name}
		delete(c.waiting, claim.Name)
	}
}

// Claim makes one claim and waits until it is Ready.
func (c *Claimer) Claim(ctx context.Context, pool string, due time.Time) Sample {
	ctx, cancel := context.WithDeadline(ctx, due.Add(c.Timeout))
	defer cancel()
	ready := make(chan Sample, 1)
	c.mu.Lock()
	c.made++
	name := fmt.Sprintf("claim-%d", c.made)
	c.waiting[name] = ready
	c.mu.Unlock()

	err := c.create(ctx, name, pool)
	if err == nil {
		select {
		case sample := <-ready:
			sample.Claim, sample.Due = name, due
			return sample
		case <-ctx.Done():
			err = fmt.Errorf("claim %s/%s did not become Ready: %w", c.Namespace, name, ctx.Err())
		}
	}
	return Sample{Claim: name, Due: due, Done: time.Now(), Err: err}
}

func (c *Claimer) create(ctx context.Context, name, pool string) error {
	claim := &extensions.SandboxClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name},
		Spec:       extensions.SandboxClaimSpec{WarmPoolRef: extensions.Reference{Name: pool}},
	}
	if err := c.Kube.Create(ctx, claim); err != nil || !c.Floor {
		return err
	}
	meta.SetStatusCondition(&claim.Status.Conditions, metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: "Floor"})
	return c.Kube.Status().Update(ctx, claim)
}

// Release deletes a claim.
func (c *Claimer) Release(ctx context.Context, name string) error {
	return client.IgnoreNotFound(c.Kube.Delete(ctx, &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name}}))
}
