package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// ListOptions says where to look.
type ListOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace     string
	AllNamespaces bool
	// Selector picks by label, as kubectl's does: for example "job=eval" or "team in (red,blue),!keep".
	Selector string
}

// State sums up a sandbox in a word.
type State string

// Values of State. A later release may add more.
const (
	StateReady       State = sandboxstate.Ready
	StateStarting    State = sandboxstate.Starting
	StateStuck       State = sandboxstate.Stuck
	StateAsleep      State = sandboxstate.Asleep
	StateSuspended   State = sandboxstate.Suspended
	StateQuarantined State = sandboxstate.Quarantined
	StateEnded       State = sandboxstate.Ended
)

// Info describes a claim, or a Sandbox that has none.
type Info struct {
	// Name is what Attach takes. Sandbox is the name of the Sandbox, once there is one.
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Sandbox   string `json:"sandbox"`
	// Source is the pool or template that a claim names. It is empty for a Sandbox.
	Source string `json:"source"`
	// Message says more of the State.
	State   State  `json:"state"`
	Message string `json:"message"`
	// Isolation is GVisor, Kata, or the name of something weaker. It is empty while there is no pod.
	Isolation string    `json:"isolation"`
	Created   time.Time `json:"created"`
	// Expires is zero unless there is a TTL or a shutdownTime. A policy may end the sandbox sooner.
	Expires time.Time `json:"expires,omitzero"`
	// LeasedUntil is zero unless there is a lease. After that time the sandbox counts as abandoned.
	LeasedUntil time.Time `json:"leasedUntil,omitzero"`
	// Lost is the sandbox's latest loss, if it has had one.
	Lost *LostError `json:"lost,omitempty"`
	// Labels are those of the claim, or of a Sandbox that has none, without Paddock's own.
	Labels map[string]string `json:"labels,omitempty"`
	// Creator is the Kubernetes user who claimed or forked it, which the API server has checked.
	// It is empty if the sandbox came from a client that does not record one, such as kubectl.
	Creator string `json:"creator,omitempty"`

	uid     types.UID
	claimed bool
}

// List returns the sandboxes that are in use, by namespace and name. It leaves out pools' spares.
func (c *Client) List(ctx context.Context, opts ListOptions) ([]Info, error) {
	namespace := cmp.Or(opts.Namespace, c.namespace)
	if opts.AllNamespaces {
		namespace = ""
	}
	selector, err := labels.Parse(opts.Selector)
	if err != nil {
		return nil, fmt.Errorf("%.200q is not a label selector, such as job=eval or job!=eval,team: %w", opts.Selector, err)
	}
	var claims extensions.SandboxClaimList
	var sandboxes agents.SandboxList
	if err := c.claims.list(ctx, namespace, selector.String(), &claims); err != nil {
		return nil, fmt.Errorf("list the claims: %w", err)
	}
	// A caller who may not see Sandboxes can use only claimed ones.
	if err := c.sandboxes.list(ctx, namespace, selector.String(), &sandboxes); err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("list the Sandboxes: %w", err)
	}
	infos := []Info{}
	for _, claim := range claims.Items {
		info := describe(&claim.ObjectMeta, claim.Status.Conditions)
		info.claimed = true
		info.Sandbox, info.Source = claim.Status.Sandbox.Name, cmp.Or(claim.Spec.WarmPoolRef.Name, claim.Spec.SandboxTemplateRef.Name)
		if lifecycle := claim.Spec.Lifecycle; lifecycle != nil && lifecycle.ShutdownTime != nil {
			info.Expires = lifecycle.ShutdownTime.Time
		}
		info.LeasedUntil, _ = time.Parse(time.RFC3339, claim.Annotations[api.AnnotationLeaseUntil])
		infos = append(infos, info)
	}
	for _, sandbox := range sandboxes.Items {
		if info := describe(&sandbox.ObjectMeta, sandbox.Status.Conditions); ownership.Bare(&sandbox) {
			if info.Sandbox = sandbox.Name; sandbox.Spec.ShutdownTime != nil {
				info.Expires = sandbox.Spec.ShutdownTime.Time
			}
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return infos, nil
}

func describe(object *metav1.ObjectMeta, conditions []metav1.Condition) Info {
	return Info{
		Name: object.Name, Namespace: object.Namespace, Created: object.CreationTimestamp.Time, State: State(sandboxstate.Of(conditions)),
		Message: sandboxstate.Condition(conditions, api.ConditionReady).Message, Isolation: sandboxstate.Condition(conditions, api.ConditionIsolated).Reason,
		Lost: lostError(routerwire.LossOf(conditions)), uid: object.UID,
		Labels: chosenLabels(object.Labels), Creator: object.Annotations[api.AnnotationCreator],
	}
}
