// Package why explains the state of a claim, a Sandbox or a pool, and says what to do about it.
package why

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

// Explanation describes the state of one object, its cause and what to do about it.
type Explanation struct {
	Kind  string    `json:"kind"`
	Name  string    `json:"name"`
	State string    `json:"state"`
	Phase api.Phase `json:"phase,omitempty"`
	// Reason is the reason of the Stuck condition if there is one, and otherwise that of the Ready condition.
	Reason string `json:"reason"`
	Cause  string `json:"cause"`
	Fix    string `json:"fix"`
	// Lost is the latest loss of work, and KeptAwake is why an idle sandbox does not sleep.
	Lost      string `json:"lost,omitempty"`
	KeptAwake string `json:"keptAwake,omitempty"`
	// Notes lists other problems and recent Warning events.
	Notes []string `json:"notes"`

	// notReadySince is when the Ready condition last changed. Warning events from before then are left out, because the
	// sandbox recovered from them. It is zero for a pool.
	notReadySince time.Time
}

const maxEvents = 3

// Explain looks for a claim, a Sandbox and a pool of the name, in that order.
func Explain(ctx context.Context, kube client.Reader, namespace, name string) (Explanation, error) {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	var claim extensions.SandboxClaim
	var sandbox agents.Sandbox
	var pool extensions.SandboxWarmPool
	err := kube.Get(ctx, key, &claim)
	if err == nil {
		e := FromConditions("SandboxClaim", &claim, claim.Status.Conditions)
		e.addEvents(ctx, kube, namespace, claim.Status.Sandbox.Name)
		return e, nil
	}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		if err = kube.Get(ctx, key, &sandbox); err == nil {
			e := FromConditions("Sandbox", &sandbox, sandbox.Status.Conditions)
			e.addEvents(ctx, kube, namespace, name)
			return e, nil
		}
	}
	if apierrors.IsNotFound(err) {
		if kube.Get(ctx, key, &pool) == nil { // Clients may not see pools.
			return ExplainPool(ctx, kube, &pool)
		}
		err = fmt.Errorf("namespace %s has no claim, Sandbox or pool named %q that you can see; see `paddock ls -A`", namespace, name)
	}
	return Explanation{}, err
}

// ExplainPool says why a pool is short of spares, if it is.
func ExplainPool(ctx context.Context, kube client.Reader, pool *extensions.SandboxWarmPool) (Explanation, error) {
	wanted := ptr.Deref(pool.Spec.Replicas, 1)
	e := Explanation{Kind: "SandboxWarmPool", Name: pool.Name, State: sandboxstate.Ready, Notes: []string{}}
	if e.Cause = fmt.Sprintf("%d of %d spares are ready.", pool.Status.ReadyReplicas, wanted); pool.Status.ReadyReplicas >= wanted {
		return e, nil
	}
	e.State, e.Fix = sandboxstate.Starting, wait
	template := pool.Spec.SandboxTemplateRef.Name
	if apierrors.IsNotFound(kube.Get(ctx, client.ObjectKey{Namespace: pool.Namespace, Name: template}, &extensions.SandboxTemplate{})) {
		e.State, e.Reason = sandboxstate.Stuck, api.ReasonTemplateNotFound
		e.Fix = fmt.Sprintf("Create it, or correct the pool's sandboxTemplateRef. "+
			"To edit the pool, run `kubectl edit sandboxwarmpool -n %s %s`.", pool.Namespace, pool.Name)
		e.Cause += fmt.Sprintf(" There is no SandboxTemplate %q.", template)
		return e, nil
	}
	var members agents.SandboxList
	if err := kube.List(ctx, &members, client.InNamespace(pool.Namespace), client.HasLabels{api.LabelPoolHash}); err != nil {
		return e, err
	}
	for _, member := range members.Items {
		spare := FromConditions("Sandbox", &member, member.Status.Conditions)
		if metav1.IsControlledBy(&member, pool) && spare.State != sandboxstate.Ready && spare.State != sandboxstate.Starting {
			e.State, e.Reason = sandboxstate.Stuck, spare.Reason
			e.Fix = fmt.Sprintf("Correct the template, or the cause. The pool then replaces its stuck spares. "+
				"To edit the template, run `kubectl edit sandboxtemplate -n %s %s`.", pool.Namespace, template)
			if e.Cause += fmt.Sprintf(" %s: %s", member.Name, spare.Cause); spare.State == sandboxstate.Quarantined {
				e.Fix = spare.Fix
			}
			break
		}
	}
	e.addEvents(ctx, kube, pool.Namespace, pool.Name)
	return e, nil
}

// addEvents adds the latest Warning events of the named object to Notes. It adds nothing if the caller may not list
// Events.
func (e *Explanation) addEvents(ctx context.Context, kube client.Reader, namespace, name string) {
	var events corev1.EventList
	// A sandbox that is ready, asleep or suspended has recovered from whatever its warnings were about.
	if name == "" || e.State == sandboxstate.Ready || e.State == sandboxstate.Asleep || e.State == sandboxstate.Suspended ||
		kube.List(ctx, &events, client.InNamespace(namespace), client.MatchingFields{"involvedObject.name": name, "type": corev1.EventTypeWarning}) != nil {
		return
	}
	last := func(event corev1.Event) time.Time {
		if event.LastTimestamp.IsZero() {
			return event.EventTime.Time
		}
		return event.LastTimestamp.Time
	}
	events.Items = slices.DeleteFunc(events.Items, func(event corev1.Event) bool {
		return event.Reason == e.Reason || last(event).Before(e.notReadySince) || (e.Lost != "" && strings.HasSuffix(e.Lost, event.Message))
	})
	slices.SortFunc(events.Items, func(a, b corev1.Event) int { return last(b).Compare(last(a)) })
	for _, event := range events.Items[:min(len(events.Items), maxEvents)] {
		e.Notes = append(e.Notes, fmt.Sprintf("%s ago, %s: %s", time.Since(last(event)).Round(time.Second), event.Reason, event.Message))
	}
}
