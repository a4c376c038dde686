package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/wire/alertwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

func (p *pass) startPod(ctx context.Context, decision lifecycle.Decision) error {
	if p.foreignPod != nil {
		return nameTaken("Pod", p.foreignPod)
	}
	if p.forkProblem != nil {
		return p.forkProblem
	}
	if err := p.Kube.CheckVolumes(ctx, p.sandbox); err != nil {
		return err
	}
	if err := p.awaitRoom(); err != nil || p.held != "" {
		return err
	}
	if found, err := p.takeWaitingPod(ctx, decision); found {
		return err
	}
	pod, err := p.buildPod(ctx, decision)
	if err != nil {
		return err
	}
	// Prefer the node where the volumes are in use. Most can be attached to only one node, and the scheduler ignores
	// that.
	if node := p.Kube.NodeWithVolumesOf(ctx, p.sandbox); node != "" {
		podspec.PreferNode(&pod.Spec, node)
	}
	if !p.Admission.MayStart(ctx, p.sandbox) {
		p.held = heldForNode
		return nil
	}
	stopPriority, err := p.Policies.StopPriorityOf(ctx, p.sandbox)
	if err != nil {
		return err
	}
	alertwire.SetStopPriority(&pod.ObjectMeta, stopPriority)
	if err := p.confirmWanted(ctx); err != nil {
		return err
	}
	p.podCreated.Set(p.sandbox.UID, true, time.Hour)
	if err := p.Kube.Create(ctx, pod); apierrors.IsAlreadyExists(err) {
		return apierrors.NewConflict(corev1.Resource("pods"), pod.Name, err)
	} else if err != nil {
		return p.podRefused(ctx, kubestatus.Refusal("pod", err))
	}
	p.pods = []corev1.Pod{*pod}
	return p.recordPodName(ctx)
}

func (p *pass) buildPod(ctx context.Context, decision lifecycle.Decision) (*corev1.Pod, error) {
	inputs, err := p.podInputs(ctx)
	if err != nil {
		return nil, err
	}
	if decision.Level == lifecycle.LevelNone {
		return inputs.settings.Build(p.sandbox, inputs.namespace, inputs.network)
	}
	return inputs.settings.BuildFrom(p.restoreFrom(decision), p.sandbox, inputs.namespace, inputs.network)
}

// podInputs is what a pod is built from, apart from its Sandbox.
type podInputs struct {
	settings  podspec.Settings
	namespace *corev1.Namespace
	network   podspec.Network
}

func (p *pass) podInputs(ctx context.Context) (s podInputs, err error) {
	if p.fence, err = p.Policies.FenceOf(ctx, p.sandbox); err != nil {
		return s, err
	}
	if p.fence.Refusal != nil {
		return s, p.fence.Refusal
	}
	if s.network, err = p.Policies.PodNetwork(ctx, p.fence); err != nil {
		return s, err
	}
	s.settings = p.Pods
	s.settings.Guest.ImageVolume = p.ImageVolumes(ctx)
	// A namespace that the cache lacks has no grants yet. Its arrival brings another pass.
	s.namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.sandbox.Namespace}}
	return s, client.IgnoreNotFound(p.Kube.Get(ctx, client.ObjectKeyFromObject(s.namespace), s.namespace))
}

// confirmWanted checks the live Sandbox before a pod is created. When both are deleted, the pod's deletion can reach
// the cache first, and the pod must not be recreated.
func (p *pass) confirmWanted(ctx context.Context) error {
	if p.fresh() {
		return nil
	}
	var live agents.Sandbox
	err := p.Kube.Live.Get(ctx, client.ObjectKeyFromObject(p.sandbox), &live)
	if apierrors.IsNotFound(err) || (err == nil && live.ResourceVersion != p.sandbox.ResourceVersion) {
		return errOvertaken
	}
	return err
}

func (p *pass) recordPodName(ctx context.Context) error {
	name := p.pods[0].Name
	if len(p.pods) > 1 || p.sandbox.Annotations[api.AnnotationPodName] == name {
		return nil
	}
	return p.Kube.Edit(ctx, p.sandbox, func() {
		metav1.SetMetaDataAnnotation(&p.sandbox.ObjectMeta, api.AnnotationPodName, name)
	})
}

func (p *pass) tendPods(ctx context.Context) error {
	if err := p.fencePods(ctx); err != nil {
		return err
	}
	if err := p.recordPodName(ctx); err != nil {
		return err
	}
	return p.publishTimeout(ctx)
}

// fencePods brings the pods' metadata up to date, which includes the label that chooses their network policy.
func (p *pass) fencePods(ctx context.Context) (err error) {
	if len(p.pods) == 0 {
		return nil
	}
	if p.fence, err = p.Policies.FenceOf(ctx, p.sandbox); err != nil {
		return err
	}
	for i := range p.pods {
		if err := p.syncPodMetadata(ctx, &p.pods[i], p.fence.Label); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) syncPodMetadata(ctx context.Context, pod *corev1.Pod, fence string) error {
	stopPriority, err := p.Policies.StopPriorityOf(ctx, p.sandbox)
	if err != nil {
		return err
	}
	sync := func(pod *corev1.Pod) {
		alertwire.SetStopPriority(&pod.ObjectMeta, stopPriority)
		p.takeOver(pod)
		p.Pods.SyncMetadata(&pod.ObjectMeta, p.sandbox, fence)
	}
	synced := &corev1.Pod{ObjectMeta: *pod.ObjectMeta.DeepCopy()}
	if sync(synced); equality.Semantic.DeepEqual(synced.ObjectMeta, pod.ObjectMeta) {
		return nil
	}
	switch {
	case pod.Labels[api.LabelFence] != fence, alertwire.StopPriority(pod) != stopPriority: // These cannot wait.
	case p.sandbox.Generation == 1 && p.claim != nil:
		// The spec has not been edited, so this update is only bookkeeping. Postpone it, since changing a pod's labels
		// makes work for the CNI.
		if p.Gate.Postpone(p.sandbox, p.Bell, p.claim.CreationTimestamp.Time) {
			return nil
		}
	case p.Gate.Hold(p.sandbox, p.Bell):
		return nil
	}
	return update(ctx, p, "pod", pod, sync)
}

// removePods deletes the pods with at most this many seconds of grace.
func (p *pass) removePods(ctx context.Context, grace int64) error {
	var errs []error
	for i := range p.pods {
		pod := &p.pods[i]
		err := p.Kube.RemovePod(ctx, pod, grace)
		// Annotate only after the delete has succeeded, so that a pod which keeps running is never marked as dismissed.
		if err == nil && (podspec.KeepsFiles(pod) || podspec.KeepsMemory(pod)) &&
			pod.Annotations[sleepwire.AnnotationDismissed] == "" {
			err = p.dismiss(ctx, pod)
		}
		errs = append(errs, err)
		// The cache will not tell us when a pod without our label is gone.
		if pod.Labels[api.LabelSandbox] != "true" {
			p.again(time.Second)
		}
	}
	return errors.Join(errs...)
}

// dismiss tells the node to stop a pod that is waiting to be saved. The UID keeps the patch from applying to a newer
// pod of the same name.
func (p *pass) dismiss(ctx context.Context, pod *corev1.Pod) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:"true"}}}`, pod.UID, sleepwire.AnnotationDismissed)
	return client.IgnoreNotFound(p.Kube.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.MergePatchType, patch)))
}
