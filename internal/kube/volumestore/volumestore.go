// Package volumestore makes, finds and deletes volumes in a cluster.
package volumestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
)

// ErrMissing means that there is no such volume. It is also returned for a PersistentVolumeClaim that is not a Paddock
// volume, so that callers cannot learn which of those exist.
var ErrMissing = errors.New("there is no volume")

// ErrInUse means that a sandbox has the volume.
var ErrInUse = errors.New("the volume is in use")

// Kind is the sort of storage that a new volume gets.
type Kind struct {
	Size resource.Quantity
	// StorageClass is empty for the cluster's default.
	StorageClass string
	// Shared lets sandboxes on several nodes mount it at once, which the class has to support.
	Shared bool
}

// New returns a volume to create.
func New(namespace, name string, kind Kind) *corev1.PersistentVolumeClaim {
	volume := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{api.LabelVolume: "true"}},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: kind.Size}},
		},
	}
	if kind.Shared {
		volume.Spec.AccessModes[0] = corev1.ReadWriteMany
	}
	if kind.StorageClass != "" {
		volume.Spec.StorageClassName = &kind.StorageClass
	}
	return volume
}

// Get returns a volume that can be mounted.
func Get(ctx context.Context, kube client.Reader, namespace, name string) (*corev1.PersistentVolumeClaim, error) {
	var volume corev1.PersistentVolumeClaim
	if volumes.CheckName(name) == nil {
		if err := kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &volume); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if volume.Labels[api.LabelVolume] != "true" || volume.DeletionTimestamp != nil {
		return nil, fmt.Errorf("%w %.80q in namespace %s; see `paddock volume list -n %[3]s`", ErrMissing, name, namespace)
	}
	return &volume, nil
}

// List returns the volumes of a namespace, or of all if it is empty.
func List(ctx context.Context, kube client.Reader, namespace string) ([]corev1.PersistentVolumeClaim, error) {
	var list corev1.PersistentVolumeClaimList
	err := kube.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{api.LabelVolume: "true"})
	return slices.DeleteFunc(list.Items, func(v corev1.PersistentVolumeClaim) bool { return v.DeletionTimestamp != nil }), err
}

// HelperName returns the name of the claim that the router creates to access a volume's files. That claim does not stop
// Delete from removing the volume.
func HelperName(volume *corev1.PersistentVolumeClaim) string { return "volume-" + string(volume.UID) }

// Users returns, for each volume, the names of the sandboxes that mount it. It reads Sandboxes instead of pods, because
// a sleeping or suspended sandbox has no pod.
func Users(ctx context.Context, kube client.Reader, namespace string) (map[client.ObjectKey][]string, error) {
	var sandboxes agents.SandboxList
	err := kube.List(ctx, &sandboxes, client.InNamespace(namespace), client.HasLabels{api.LabelHasVolumes})
	users := map[client.ObjectKey][]string{}
	for _, sandbox := range sandboxes.Items {
		if gone, err := isReleased(ctx, kube, &sandbox); err != nil {
			return nil, err
		} else if gone {
			continue
		}
		for _, name := range volumes.In(&sandbox.Spec.PodTemplate.Spec) {
			key := client.ObjectKey{Namespace: sandbox.Namespace, Name: name}
			users[key] = append(users[key], cmp.Or(sandbox.Annotations[api.AnnotationClaimName], sandbox.Name))
		}
	}
	return users, err
}

// isReleased reports whether a Sandbox is being deleted or is about to be. It checks the claim too, because a Sandbox
// is deleted only a moment after its claim.
func isReleased(ctx context.Context, kube client.Reader, sandbox *agents.Sandbox) (bool, error) {
	owner := ownership.Claim(sandbox)
	if owner == nil || sandbox.DeletionTimestamp != nil {
		return sandbox.DeletionTimestamp != nil, nil
	}
	claim := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind}}
	err := kube.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: owner.Name}, claim)
	return claim.UID != owner.UID || claim.DeletionTimestamp != nil, client.IgnoreNotFound(err)
}

// Delete removes a volume with its files, unless a sandbox has it, awake or not.
func Delete(ctx context.Context, kube client.Client, volume *corev1.PersistentVolumeClaim) error {
	all, err := Users(ctx, kube, volume.Namespace)
	if err != nil {
		return err
	}
	if users := slices.DeleteFunc(all[client.ObjectKeyFromObject(volume)], func(name string) bool { return name == HelperName(volume) }); len(users) > 0 {
		return fmt.Errorf("%w by %.500s; remove those sandboxes first", ErrInUse, strings.Join(users, ", "))
	}
	return client.IgnoreNotFound(kube.Delete(ctx, volume, client.Preconditions{UID: &volume.UID}))
}
