package console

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
	"k8s.io/client-go/tools/cache"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/admin/why"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

// inventory follows what the lists show, so that a page costs the API server nothing however many sandboxes there are.
type inventory struct {
	// scope is the namespace that is watched, or empty for all.
	scope  string
	claims *feed[*extensions.SandboxClaim]
	// unclaimed leaves out claims' Sandboxes, since a claim mirrors what the lists need of them.
	unclaimed *feed[*agents.Sandbox]
	pools     *feed[*extensions.SandboxWarmPool]
	alerts    *feed[*v1alpha1.SandboxAlert]
}

func watchCluster(ctx context.Context, kube kubeclient.WithWatch, options Options, demand *demand) (*inventory, error) {
	scope, err := chooseScope(ctx, kube, options)
	if err != nil {
		return nil, err
	}
	in := kubeclient.InNamespace(scope)
	unclaimed, err := labels.Parse("!" + api.LabelClaimUID + ",!" + api.LabelPoolHash)
	if err != nil {
		return nil, err
	}
	i := &inventory{
		scope:  scope,
		claims: newFeed(ctx, kube, "claims", &extensions.SandboxClaim{}, &extensions.SandboxClaimList{}, in),
		unclaimed: newFeed(ctx, kube, "Sandboxes that have no claim", &agents.Sandbox{}, &agents.SandboxList{},
			in, kubeclient.MatchingLabelsSelector{Selector: unclaimed}),
		pools:  newFeed(ctx, kube, "pools", &extensions.SandboxWarmPool{}, &extensions.SandboxWarmPoolList{}, in),
		alerts: newFeed(ctx, kube, "alerts", &v1alpha1.SandboxAlert{}, &v1alpha1.SandboxAlertList{}, in),
	}
	note := func(claim any) { demand.note(claim.(*extensions.SandboxClaim), time.Now()) }
	_, err = i.claims.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, now any) { note(now) }})
	return i, err
}

// chooseScope also finds out at once whether there is a cluster with Paddock in it.
func chooseScope(ctx context.Context, kube kubeclient.Reader, options Options) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err := kube.List(ctx, &extensions.SandboxClaimList{}, kubeclient.Limit(1))
	switch {
	case apierrors.IsForbidden(err) || (err == nil && options.OnlyNamespace):
		return options.Namespace, nil
	case err != nil:
		return "", fmt.Errorf("list the claims (check that kubectl reaches the cluster, and that Paddock is installed): %w", err)
	default:
		return "", nil
	}
}

// entry is a sandbox as users know it: a claim, or a Sandbox that has none.
type entry struct {
	kubeclient.Object
	conditions []metav1.Condition
	// Source is the pool or template that a claim names.
	Source string
	State  string
	// Expires is zero unless there is a shutdownTime.
	Expires time.Time
	// sandboxName is empty while a claim has no Sandbox.
	sandboxName string
}

func claimEntry(claim *extensions.SandboxClaim) entry {
	e := entry{
		Object: claim, conditions: claim.Status.Conditions, State: sandboxstate.Of(claim.Status.Conditions),
		Source: cmp.Or(claim.Spec.WarmPoolRef.Name, claim.Spec.SandboxTemplateRef.Name), sandboxName: claim.Status.Sandbox.Name,
	}
	if lifecycle := claim.Spec.Lifecycle; lifecycle != nil && lifecycle.ShutdownTime != nil {
		e.Expires = lifecycle.ShutdownTime.Time
	}
	return e
}

func bareEntry(sandbox *agents.Sandbox) entry {
	e := entry{Object: sandbox, conditions: sandbox.Status.Conditions, State: sandboxstate.Of(sandbox.Status.Conditions), sandboxName: sandbox.Name}
	if sandbox.Spec.ShutdownTime != nil {
		e.Expires = sandbox.Spec.ShutdownTime.Time
	}
	return e
}

// entries returns the sandboxes that are in use, newest first, and an error for each kind that may be incomplete.
func (i *inventory) entries() (entries []entry, problems []error) {
	claims, claimsErr := i.claims.list()
	sandboxes, sandboxesErr := i.unclaimed.list()
	for _, claim := range claims {
		entries = append(entries, claimEntry(claim))
	}
	for _, sandbox := range sandboxes {
		if ownership.Bare(sandbox) {
			entries = append(entries, bareEntry(sandbox))
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(b.Created().Compare(a.Created()), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetUID(), b.GetUID()))
	})
	return entries, distinct(claimsErr, sandboxesErr)
}

// distinct drops nil errors, and repeats of a cause that is not particular to one kind, such as a lost connection.
func distinct(errs ...error) (kept []error) {
	for _, err := range errs {
		repeats := func(earlier error) bool { return explain(earlier).Title == explain(err).Title }
		if err != nil && (apierrors.IsForbidden(err) || !slices.ContainsFunc(kept, repeats)) {
			kept = append(kept, err)
		}
	}
	return kept
}

func sandboxPath(namespace, name string) string { return "sandboxes/" + namespace + "/" + name }

// Path is that of the sandbox's page, relative to the console's base.
func (e entry) Path() string { return sandboxPath(e.GetNamespace(), e.GetName()) }

// Action returns a button's address. It has the UID, so that an old page cannot act on a later sandbox of the same name.
func (e entry) Action(name string) string { return actionPath(e.Path(), name, e.GetUID()) }

func actionPath(sandboxPath, action string, uid types.UID) string {
	return sandboxPath + "/" + action + "?uid=" + string(uid)
}

func (e entry) Created() time.Time { return e.GetCreationTimestamp().Time }

func (e entry) Creator() string { return e.GetAnnotations()[api.AnnotationCreator] }

func (e entry) Isolation() metav1.Condition {
	return sandboxstate.Condition(e.conditions, api.ConditionIsolated)
}

// Labels returns the user's own, as key=value in order.
func (e entry) Labels() (pairs []string) {
	for key, value := range e.GetLabels() {
		if !api.IsReserved(key) {
			pairs = append(pairs, key+"="+value)
		}
	}
	slices.Sort(pairs)
	return pairs
}

// Why explains the state, and says what to do about it.
func (e entry) Why() why.Explanation { return why.FromConditions("Sandbox", e.Object, e.conditions) }

// Awake reports whether the sandbox serves requests as it is.
func (e entry) Awake() bool { return e.State == sandboxstate.Ready }

// Resting reports whether the sandbox is stopped in a way that a resume ends.
func (e entry) Resting() bool {
	return e.State == sandboxstate.Asleep || e.State == sandboxstate.Suspended
}
