package kubeapi

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
	"github.com/paddock-sandbox/paddock/internal/kube/volumestore"
)

// CheckVolumes returns the Problem with a Sandbox that names a PersistentVolumeClaim which is missing, or was not made for claims.
// It is asked before each pod, because a name may have passed to another PersistentVolumeClaim while the sandbox slept.
func (s *Client) CheckVolumes(ctx context.Context, sandbox *agents.Sandbox) error {
	for _, name := range volumes.In(&sandbox.Spec.PodTemplate.Spec) {
		if _, err := volumestore.Get(ctx, s.Live, sandbox.Namespace, name); errors.Is(err, volumestore.ErrMissing) {
			return kubestatus.Transientf(api.ReasonVolumeRefused, "There is no volume %q in namespace %s. Make it with: paddock volume create -n %[2]s %[1]s", name, sandbox.Namespace)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// NodeWithVolumesOf returns a node on which another sandbox has one of this Sandbox's volumes mounted, or "".
func (s *Client) NodeWithVolumesOf(ctx context.Context, sandbox *agents.Sandbox) string {
	own := volumes.In(&sandbox.Spec.PodTemplate.Spec)
	var users agents.SandboxList
	if len(own) == 0 || s.List(ctx, &users, client.InNamespace(sandbox.Namespace), client.HasLabels{api.LabelHasVolumes}, client.UnsafeDisableDeepCopy) != nil {
		return ""
	}
	for _, other := range users.Items {
		shares := slices.ContainsFunc(volumes.In(&other.Spec.PodTemplate.Spec), func(name string) bool { return slices.Contains(own, name) })
		if shares && other.UID != sandbox.UID && len(other.Status.PodIPs) > 0 {
			return other.Status.NodeName
		}
	}
	return ""
}
