package sandbox

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
)

// errOvertaken ends a pass whose Sandbox or pod has changed; the change brings another pass.
var errOvertaken = errors.New("the Sandbox has changed")

// fresh reports whether the Sandbox cannot have had a pod yet, as far as this leader knows.
func (p *pass) fresh() bool {
	_, created := p.podCreated.Get(p.sandbox.UID)
	name := p.sandbox.Annotations[api.AnnotationPodName]
	return !created && len(p.sandbox.Status.Conditions) == 0 && name == p.sandbox.Name && !p.stopped() && !p.expired()
}

func (p *pass) findPods(ctx context.Context) (err error) {
	// The cache may not show yet that a sleeping sandbox's pod has been told to stop.
	if p.wakefulness != asleep && !p.memoryIs(api.ReasonSaved) {
		if p.pods, err = p.Store.PodsOf(ctx, p.sandbox); err != nil {
			return err
		}
	}
	// An earlier pass read the pod live. Reporting an older version would take Ready back.
	if slices.ContainsFunc(p.pods, func(pod corev1.Pod) bool { return p.Store.Stale(&pod) }) {
		return errOvertaken
	}
	if len(p.pods) == 0 && !p.fresh() {
		err = p.findPodsLive(ctx)
	}
	p.podsKnown = err == nil
	return err
}

// findPodsLive looks past the cache, which lags and lacks pods made by another controller of this API.
func (p *pass) findPodsLive(ctx context.Context) error {
	for _, name := range slices.Compact([]string{p.sandbox.Name, p.sandbox.Annotations[api.AnnotationPodName]}) {
		if name == "" || len(content.IsPathSegmentName(name)) > 0 {
			continue
		}
		var pod corev1.Pod
		switch err := p.Store.Live.Get(ctx, store.Beside(p.sandbox, name), &pod); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case p.owns(&pod):
			p.Store.Saw(&pod)
			p.pods = append(p.pods, pod)
		case name != p.sandbox.Name:
			// Anyone who edits the Sandbox can set the annotation, so it proves nothing.
		case adoptable(&pod) && !p.stopped() && !p.expired():
			p.pods = append(p.pods, pod)
		default:
			p.stranger = &pod
		}
	}
	return nil
}

func (p *pass) startPod(ctx context.Context) error {
	if p.stranger != nil {
		return nameTaken("Pod", p.stranger)
	}
	from, err := p.source(ctx)
	// A loss is stored before a pod can hide it.
	if err != nil || p.memory.reason == api.ReasonMemoryLost {
		return err
	}
	pod, err := p.buildPod(ctx, from)
	if err != nil {
		return err
	}
	if err := p.confirmWanted(ctx); err != nil {
		return err
	}
	p.podCreated.Set(p.sandbox.UID, true, time.Hour)
	if err := p.Store.Create(ctx, pod); apierrors.IsAlreadyExists(err) {
		return apierrors.NewConflict(corev1.Resource("pods"), pod.Name, err)
	} else if err != nil {
		return report.Refusal("pod", err)
	}
	p.pods = []corev1.Pod{*pod}
	if from != nil {
		p.note(api.ReasonRestoring, restoringMessage)
	}
	return p.recordPodName(ctx)
}

// buildPod returns a pod that starts from a snapshot or, with nil, cold.
func (p *pass) buildPod(ctx context.Context, from *v1alpha1.SandboxSnapshot) (pod *corev1.Pod, err error) {
	if p.fence, err = p.Policies.FenceOf(ctx, p.sandbox); err != nil {
		return nil, err
	}
	if p.fence.Refusal != nil {
		return nil, p.fence.Refusal
	}
	network, err := p.Policies.PodNetwork(ctx, p.fence)
	if err != nil {
		return nil, err
	}
	// A namespace that the cache lacks has no grants yet. Its arrival brings another pass.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.sandbox.Namespace}}
	if err := p.Store.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	settings := p.Pods
	settings.Guest.ImageVolume = p.ImageVolumes(ctx)
	if from != nil {
		// The saved guest's memory maps its own program, whatever the release has now.
		settings.Guest.Image, settings.Guest.ImageVolume = from.Status.Origin.GuestImage, from.Status.Origin.GuestImageVolume
	}
	if pod, err = settings.Build(p.sandbox, namespace, network); err != nil {
		return nil, err
	}
	if from != nil || (p.lifecycle.SuspendMode != v1alpha1.SuspendVolumes && settings.WhyUnsavable(p.sandbox) == "") {
		settings.MakeSavable(pod, p.sandbox)
	}
	if from != nil {
		podspec.StartFrom(pod, from, snapshot.Stored(from), network)
	}
	return pod, nil
}

// confirmWanted keeps a pod from coming back when its deletion reaches the cache before its Sandbox's.
func (p *pass) confirmWanted(ctx context.Context) error {
	if p.fresh() {
		return nil
	}
	var live agents.Sandbox
	err := p.Store.Live.Get(ctx, client.ObjectKeyFromObject(p.sandbox), &live)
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
	return p.Store.Edit(ctx, p.sandbox, func() {
		metav1.SetMetaDataAnnotation(&p.sandbox.ObjectMeta, api.AnnotationPodName, name)
	})
}

func (p *pass) tendPods(ctx context.Context) (err error) {
	p.trouble = p.diagnose(ctx, &p.pods[0])
	if p.fence, err = p.Policies.FenceOf(ctx, p.sandbox); err != nil {
		return err
	}
	for i := range p.pods {
		if err := p.syncPodMetadata(ctx, &p.pods[i], p.fence.Label); err != nil {
			return err
		}
	}
	return errors.Join(p.recordPodName(ctx), p.replaceIfFailed(ctx, &p.pods[0]))
}

func (p *pass) syncPodMetadata(ctx context.Context, pod *corev1.Pod, fence string) error {
	sync := func(pod *corev1.Pod) {
		p.takeOver(pod)
		podspec.SyncMetadata(&pod.ObjectMeta, p.sandbox, fence)
	}
	synced := &corev1.Pod{ObjectMeta: *pod.ObjectMeta.DeepCopy()}
	if sync(synced); equality.Semantic.DeepEqual(synced.ObjectMeta, pod.ObjectMeta) {
		return nil
	}
	switch {
	case pod.Labels[api.LabelFence] != fence: // The fence cannot wait.
	case p.sandbox.Generation == 1: // Nobody has asked for metadata, so this is only bookkeeping.
		if p.backlog.Postpone(p.sandbox) {
			return nil
		}
	case p.Gate.Busy():
		p.again(pace.Retry)
		return nil
	}
	return update(ctx, p, "pod", pod, sync)
}

func (p *pass) removePods(ctx context.Context) error {
	var errs []error
	for i := range p.pods {
		pod := &p.pods[i]
		if p.quarantine != nil {
			errs = append(errs, p.Store.Kill(ctx, pod))
		} else {
			errs = append(errs, p.Store.Remove(ctx, pod))
		}
		// The cache will not tell us when a pod without our label is gone.
		if pod.Labels[api.LabelSandbox] != "true" {
			p.again(time.Second)
		}
	}
	return errors.Join(errs...)
}
