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

// CheckVolumes returns a Problem if a Sandbox names a PersistentVolumeClaim that is missing or is not a Paddock volume.
// It runs before each new pod, because the PersistentVolumeClaim may have been replaced while the sandbox slept.
func (c *Client) CheckVolumes(ctx context.Context, sandbox *agents.Sandbox) error {
	for _, name := range volumes.In(&sandbox.Spec.PodTemplate.Spec) {
		if _, err := volumestore.Get(ctx, c.Live, sandbox.Namespace, name); errors.Is(err, volumestore.ErrMissing) {
			return kubestatus.Transientf(api.ReasonVolumeRefused,
				"There is no volume %q in namespace %s. Make it with: paddock volume create -n %[2]s %[1]s", name, sandbox.Namespace)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// NodeWithVolumesOf returns a node on which another sandbox has one of this Sandbox's volumes mounted, or "".
func (c *Client) NodeWithVolumesOf(ctx context.Context, sandbox *agents.Sandbox) string {
	own := volumes.In(&sandbox.Spec.PodTemplate.Spec)
	var users agents.SandboxList
	if len(own) == 0 || c.List(ctx, &users, client.InNamespace(sandbox.Namespace), client.HasLabels{api.LabelHasVolumes},
		client.UnsafeDisableDeepCopy) != nil {
		return ""
	}
	for _, other := range users.Items {
		shares := slices.ContainsFunc(volumes.In(&other.Spec.PodTemplate.Spec),
			func(name string) bool { return slices.Contains(own, name) })
		if shares && other.UID != sandbox.UID && len(other.Status.PodIPs) > 0 {
			return other.Status.NodeName
		}
	}
	return ""
}
