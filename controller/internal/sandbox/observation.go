package sandbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// observation is what a pass reads from the cluster before it decides anything.
type observation struct {
	sandbox *agents.Sandbox
	now     time.Time
	stored  lifecycle.Record
	rules   policy.Lifecycle
	// claim is the one that owns the Sandbox, and quarantine the alert that holds it stopped. Either may be nil.
	claim      *extensions.SandboxClaim
	quarantine *v1alpha1.SandboxAlert

	// pods are the Sandbox's own; podsKnown says that the list can be trusted.
	pods      []corev1.Pod
	podsKnown bool
	// foreignPod is a pod that has the name that the Sandbox needs, but does not belong to it.
	foreignPod *corev1.Pod
	// trouble is what is wrong with a pod that exists.
	trouble *kubestatus.Problem

	// snapshot is the Sandbox's sleep snapshot, and fork the one that it has yet to start from. Either may be nil.
	snapshot, fork *v1alpha1.SandboxSnapshot
	// unfitNodes cannot restore that snapshot's memory. whyNoNode is set if no node can.
	unfitNodes []string
	whyNoNode  string
	// forkProblem says why a fork cannot have its snapshot.
	forkProblem *kubestatus.Problem
}

func (p *pass) observe(ctx context.Context) error {
	for _, find := range []func(context.Context) error{p.findQuarantine, p.findPods, p.findClaim, p.findSnapshot, p.findFork} {
		if err := find(ctx); err != nil {
			return err
		}
	}
	if p.expired() {
		return nil
	}
	p.findUnfitNodes(ctx)
	if end, _ := p.end(); !end.IsZero() {
		p.again(end.Sub(p.now))
	}
	if len(p.pods) > 0 {
		if p.trouble = p.diagnose(ctx, &p.pods[0]); p.trouble == nil {
			p.trouble = p.diagnoseRestore(&p.pods[0])
		}
	}
	return nil
}

func (p *pass) findUnfitNodes(ctx context.Context) {
	if from := cmp.Or(p.snapshot, p.fork); from != nil && from.Status.Origin.Contents.HasMemory() {
		p.unfitNodes, p.whyNoNode = snapshot.UnfitNodes(ctx, p.Kube, from)
	}
}

// pod returns the Sandbox's pod if it has exactly one.
func (o *observation) pod() *corev1.Pod {
	if len(o.pods) != 1 {
		return nil
	}
	return &o.pods[0]
}

// stopped reports whether the Sandbox is to have no pod, whatever requests come.
func (o *observation) stopped() bool { return o.sandbox.Spec.Suspended() || o.quarantine != nil }

// end returns when and why the Sandbox expires, or the zero time. For a claimed Sandbox, package claim enforces
// maxLifetime.
func (o *observation) end() (at time.Time, why string) {
	if o.quarantine != nil {
		return at, why // Expiry would destroy the evidence.
	}
	if shutdown := o.sandbox.Spec.ShutdownTime; shutdown != nil {
		at, why = shutdown.Time, "The sandbox has reached its shutdownTime."
	}
	if lifetime := o.rules.MaxLifetime; lifetime > 0 && ownership.Bare(o.sandbox) {
		if old := o.sandbox.CreationTimestamp.Add(lifetime); at.IsZero() || old.Before(at) {
			return old, "The sandbox has reached its policy's maxLifetime."
		}
	}
	return at, why
}

func (o *observation) expired() bool {
	end, _ := o.end()
	return !end.IsZero() && !o.now.Before(end)
}

// fresh reports whether the Sandbox cannot have had a pod yet, as far as this leader knows.
func (p *pass) fresh() bool {
	_, created := p.podCreated.Get(p.sandbox.UID)
	name := p.sandbox.Annotations[api.AnnotationPodName]
	return !created && len(p.sandbox.Status.Conditions) == 0 && name == p.sandbox.Name && !p.stopped() && !p.expired()
}

func (p *pass) findPods(ctx context.Context) (err error) {
	// The cache may not show yet that a pod has been told to stop.
	if !p.stored.Stopping() && p.stored.Files.Reason != api.ReasonSaved {
		if p.pods, err = p.Kube.PodsOf(ctx, p.sandbox); err != nil {
			return err
		}
	}
	if len(p.pods) > 0 {
		p.Admission.Started(p.sandbox)
	}
	// An earlier pass read a newer version of the pod live. Reporting the cached one could wrongly set Ready back to
	// False.
	if slices.ContainsFunc(p.pods, func(pod corev1.Pod) bool { return p.Kube.Stale(&pod) }) {
		return errOvertaken
	}
	if len(p.pods) == 0 && !p.fresh() {
		err = p.findPodsLive(ctx)
	}
	// A pod that someone else has given the Sandbox may have any name.
	if err == nil && len(p.pods) == 0 && p.sandbox.Status.Replicas > 1 {
		p.pods, err = p.Kube.PodsOf(ctx, p.sandbox)
	}
	p.podsKnown = err == nil
	return err
}

// findPodsLive looks past the cache, which lags and lacks pods made by another controller of this API.
func (p *pass) findPodsLive(ctx context.Context) error {
	own := p.Pods.PodName(p.sandbox)
	for _, name := range slices.Compact([]string{own, p.sandbox.Annotations[api.AnnotationPodName]}) {
		if name == "" || len(content.IsPathSegmentName(name)) > 0 {
			continue
		}
		var pod corev1.Pod
		switch err := p.Kube.Live.Get(ctx, kubeapi.KeyInNamespace(p.sandbox, name), &pod); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case p.owns(&pod):
			p.Kube.Saw(&pod)
			p.pods = append(p.pods, pod)
		case name != own:
			// Anyone who edits the Sandbox can set the annotation, so it proves nothing.
		case adoptable(&pod) && !p.stopped() && !p.expired():
			p.pods = append(p.pods, pod)
		default:
			p.foreignPod = &pod
		}
	}
	return nil
}

func (p *pass) findClaim(ctx context.Context) error {
	owner := ownership.Claim(p.sandbox)
	if owner == nil {
		return nil
	}
	reader := client.Reader(p.Kube)
	// Read the claim live. A client sets its discard annotation just before suspending, so the cache may not show it
	// yet.
	if p.sandbox.Spec.Suspended() && len(p.pods) > 0 {
		reader = p.Kube.Live
	}
	var claim extensions.SandboxClaim
	err := reader.Get(ctx, kubeapi.KeyInNamespace(p.sandbox, owner.Name), &claim, client.UnsafeDisableDeepCopy)
	if err == nil && claim.UID == owner.UID {
		p.claim = &claim
	}
	return client.IgnoreNotFound(err)
}
