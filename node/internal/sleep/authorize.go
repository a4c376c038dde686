package sleep

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/role"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
)

// authorize returns the snapshot that a pod may start from. The pod's annotation is only a wish:
// it is looked up in the pod's own namespace, and the files are found by that object's UID.
func (a *Agent) authorize(ctx context.Context, pod *corev1.Pod) (*v1alpha1.SandboxSnapshot, error) {
	name, owner := pod.Annotations[sleepwire.AnnotationRestore], role.Sandbox(pod)
	if owner == nil || owner.Name != pod.Name || len(validation.IsDNS1123Subdomain(name)) > 0 {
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
	if err := a.live.Get(ctx, client.ObjectKeyFromObject(pod), &sandbox); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	switch origin, usedBy := snapshot.Status.Origin, snapshot.Status.UsedBy; {
	case sandbox.UID != owner.UID:
		return nil, refusal("The pod's Sandbox does not exist.")
	case readiness(&snapshot) != metav1.ConditionTrue || snapshot.DeletionTimestamp != nil:
		return nil, refusal("The snapshot is not Ready.")
	case origin.Sleep && origin.SandboxUID != sandbox.UID:
		return nil, refusal("The snapshot is another sleeping sandbox's.")
	case origin.Sleep && usedBy != "" && usedBy != pod.UID:
		return nil, refusal("Another pod has already woken from the snapshot.")
	case !origin.Sleep && sandbox.Annotations[api.AnnotationSnapshot] != name:
		return nil, refusal("The pod's Sandbox is no fork of the snapshot.")
	}
	return &snapshot, nil
}
