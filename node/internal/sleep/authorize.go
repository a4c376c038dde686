package sleep

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podname"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/peer"
)

// authorize returns the snapshot that a pod may start from. The pod's annotation is not trusted: the name is looked up
// in the pod's own namespace, and the files are then found by that object's UID.
func (a *Agent) authorize(ctx context.Context, pod *corev1.Pod) (*v1alpha1.SandboxSnapshot, error) {
	name, owner := pod.Annotations[sleepwire.AnnotationRestore], ownership.Sandbox(pod)
	if owner == nil || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, refusal("Only a Sandbox's own pod can start from a snapshot.")
	}
	var snapshot v1alpha1.SandboxSnapshot
	var sandbox agents.Sandbox
	err := a.live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &snapshot)
	if apierrors.IsNotFound(err) {
		return nil, refusal(fmt.Sprintf("There is no SandboxSnapshot %q in the pod's namespace.", name))
	} else if err != nil {
		return nil, err
	}
	if err := a.live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, &sandbox); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	switch origin := snapshot.Status.Origin; {
	case sandbox.UID != owner.UID:
		return nil, refusal("The pod's Sandbox does not exist.")
	case !isNamedFor(pod, &sandbox):
		return nil, refusal("Only a Sandbox's own pod can start from a snapshot.")
	case readiness(&snapshot) != metav1.ConditionTrue || snapshot.DeletionTimestamp != nil:
		return nil, refusal("The snapshot is not Ready.")
	case origin.Sleep && origin.SandboxUID != sandbox.UID:
		return nil, refusal("The snapshot is another sleeping sandbox's.")
	case !origin.Sleep && sandbox.Annotations[api.AnnotationSnapshot] != name:
		return nil, refusal("The pod's Sandbox is no fork of the snapshot.")
	}
	return &snapshot, nil
}

// isNamedFor reports whether a pod has one of the names that the controller gives this Sandbox's pods, or is the
// pre-started waiting pod that the controller chose for it.
func isNamedFor(pod *corev1.Pod, sandbox *agents.Sandbox) bool {
	chosen := pod.Annotations[podstate.AnnotationTakenAt] != "" && pod.Name == sandbox.Annotations[api.AnnotationPodName]
	return chosen || pod.Name == sandbox.Name || pod.Name == podname.Unique(sandbox)
}

// admit authorizes another node's request for a snapshot. The snapshot must be moving to that node, or a pod there must
// be waiting to restore it.
func (a *Agent) admit(ctx context.Context, node string, wanted peer.Request) (dir, digest string, err error) {
	snapshot := &v1alpha1.SandboxSnapshot{}
	needed := false
	if wanted.Pod == "" {
		err = a.live.Get(ctx, client.ObjectKey{Namespace: wanted.Namespace, Name: wanted.Name}, snapshot)
		needed = snapshot.Status.MoveTo == node
	} else {
		var pod corev1.Pod
		err = a.live.Get(ctx, client.ObjectKey{Namespace: wanted.Namespace, Name: wanted.Pod}, &pod)
		if needed = err == nil && pod.Spec.NodeName == node && awaitsRestore(&pod); needed {
			snapshot, err = a.authorize(ctx, &pod)
		}
	}
	if err != nil {
		return "", "", err
	}
	if !needed || node == "" || identityOf(snapshot) != wanted.Identity {
		return "", "", errors.New("the snapshot is not moving to that node, and no pod there waits for it")
	}
	return a.folder(string(snapshot.UID)), snapshot.Status.Digest, nil
}
