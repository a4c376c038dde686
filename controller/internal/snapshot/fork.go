package snapshot

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// ToFork returns the snapshot that a new claim or Sandbox names, or the Problem with it. A claim may fork only a
// sandbox that had a claim, because its user has no access to other sandboxes.
func ToFork(ctx context.Context, kube *kubeapi.Client, fork client.Object, forClaim bool) (*v1alpha1.SandboxSnapshot, error) {
	const reason = api.ReasonSnapshotUnavailable
	name := fork.GetAnnotations()[api.AnnotationSnapshot]
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, kubestatus.Problemf(reason,
			"The annotation %s is %q. Give only the name of a SandboxSnapshot in this namespace.", api.AnnotationSnapshot, name)
	}
	var snapshot v1alpha1.SandboxSnapshot
	if err := kube.Live.Get(ctx, kubeapi.KeyInNamespace(fork, name), &snapshot); apierrors.IsNotFound(err) {
		return nil, kubestatus.Transientf(reason,
			"There is no SandboxSnapshot %q in namespace %s. A fork must be in the same namespace as its snapshot. "+
				"List the snapshots with `kubectl get sandboxsnapshots -n %[2]s`.", name, fork.GetNamespace())
	} else if err != nil {
		return nil, err
	}
	switch ready, origin := Readiness(&snapshot), snapshot.Status.Origin; {
	case ready.Status == metav1.ConditionFalse:
		return nil, kubestatus.Transientf(reason, "SandboxSnapshot %q was not saved. %s", name, ready.Message)
	case ready.Status != metav1.ConditionTrue:
		return nil, kubestatus.Transientf(reason,
			"SandboxSnapshot %q is not Ready yet. Follow it with `kubectl get sandboxsnapshot -n %s %[1]s --watch`.",
			name, fork.GetNamespace())
	case origin.Fork == nil:
		return nil, kubestatus.Problemf(reason,
			"SandboxSnapshot %q holds a sleeping sandbox, which alone may start from it. Wake that sandbox and take a snapshot.",
			name)
	case forClaim && !origin.Fork.Claimed:
		return nil, kubestatus.Problemf(reason,
			"SandboxSnapshot %q is of a Sandbox that had no claim. Fork it with a Sandbox instead of a claim.", name)
	case Unreachable(ctx, kube, &snapshot):
		return nil, kubestatus.Transientf(reason,
			"SandboxSnapshot %q was only on node %q, which is gone.", name, snapshot.Status.Holder())
	}
	return &snapshot, nil
}
