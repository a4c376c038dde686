package sandbox

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

const volumeKind = "PersistentVolumeClaim"

func (p *pass) syncVolumes(ctx context.Context) error {
	for i := range p.sandbox.Spec.VolumeClaimTemplates {
		if err := p.syncVolume(ctx, &p.sandbox.Spec.VolumeClaimTemplates[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) syncVolume(ctx context.Context, template *agents.VolumeClaimTemplate) error {
	name := podspec.VolumeName(p.sandbox, template)
	volume := &corev1.PersistentVolumeClaim{}
	found, err := p.read(ctx, name, volume)
	switch {
	case err != nil:
		return err
	case !found:
		volume.ObjectMeta = metav1.ObjectMeta{
			Namespace: p.sandbox.Namespace, Name: name,
			Labels: template.Metadata.Labels, Annotations: maps.Clone(template.Metadata.Annotations),
		}
		volume.Spec = *template.Spec.DeepCopy()
		p.shapeVolume(volume)
		return kubestatus.Refusal(volumeKind, p.Kube.Create(ctx, volume))
	case p.owns(volume), adoptable(volume), p.retained(volume):
		return update(ctx, p, volumeKind, volume, p.shapeVolume)
	default:
		// It may hold the files of an earlier sandbox of the same name.
		return nameTaken(volumeKind, volume)
	}
}

// retained reports whether a volume is this Sandbox's, with no owner so that it outlives it.
func (p *pass) retained(volume *corev1.PersistentVolumeClaim) bool {
	return metav1.GetControllerOfNoCopy(volume) == nil && volume.Labels[api.LabelSandboxUID] == string(p.sandbox.UID)
}

func (p *pass) shapeVolume(volume *corev1.PersistentVolumeClaim) {
	p.takeOver(volume)
	// Remove the label so that the PVC is adopted only once. Otherwise a retained PVC would pass its files to another
	// Sandbox.
	delete(volume.Labels, api.LabelAdoptable)
	policy := p.sandbox.Spec.PersistentVolumeClaimRetentionPolicy
	if policy != nil && policy.WhenDeleted == agents.Retain && ownership.Pool(p.sandbox) == nil {
		volume.OwnerReferences = slices.DeleteFunc(volume.OwnerReferences,
			func(o metav1.OwnerReference) bool { return o.UID == p.sandbox.UID })
	}
}
