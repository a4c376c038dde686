package tenant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

const deleteWait = 5 * time.Minute

// Delete removes a tenant that Create made, and waits until it is gone.
func Delete(ctx context.Context, kube client.Client, name string, force bool) error {
	namespace, err := ownNamespace(ctx, kube, name, "`helm uninstall`")
	if err != nil {
		return err
	}
	key := client.ObjectKeyFromObject(namespace)
	in := client.InNamespace(key.Name)
	if !force {
		if err := checkUnused(ctx, kube, in); err != nil {
			return err
		}
	}

	// Before Kubernetes 1.33, deleting a namespace can remove its network policies while its pods still run. So block
	// new pods with the quota, and delete all pods before the namespace.
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: key.Name, Name: quotaName}}
	if err := kube.Patch(ctx, quota, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"hard":{"pods":"0"}}}`))); client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, kind := range []client.Object{&extensions.SandboxWarmPool{}, &extensions.SandboxClaim{}, &agents.Sandbox{}} {
		if err := kube.DeleteAllOf(ctx, kind, in); err != nil {
			return err
		}
	}
	err = await(ctx, key.Name, func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		err := errors.Join(kube.DeleteAllOf(ctx, &corev1.Pod{}, in), kube.List(ctx, &pods, in))
		return len(pods.Items) == 0, err
	})
	if err != nil {
		return err
	}
	if err := kube.Delete(ctx, namespace); err != nil {
		return client.IgnoreNotFound(err)
	}
	return await(ctx, key.Name, func(ctx context.Context) (bool, error) {
		err := kube.Get(ctx, key, namespace)
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}

// ownNamespace returns the namespace of a tenant that Create made. If Helm or Argo CD manages the tenant, it returns an
// error that suggests helmCommand.
func ownNamespace(ctx context.Context, kube client.Reader, name, helmCommand string) (*corev1.Namespace, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	var namespace corev1.Namespace
	if err := client.IgnoreNotFound(kube.Get(ctx, client.ObjectKey{Name: Namespace(name)}, &namespace)); err != nil {
		return nil, err
	}
	if namespace.Labels[api.LabelTenant] != name {
		return nil, fmt.Errorf("there is no tenant %s; see `paddock tenant list`", name)
	}
	if namespace.Labels["app.kubernetes.io/managed-by"] != managedBy {
		return nil, fmt.Errorf("tenant %s belongs to Helm or Argo CD; use %s, or --gitops", name, helmCommand)
	}
	return &namespace, nil
}

func checkUnused(ctx context.Context, kube client.Reader, in client.InNamespace) error {
	var sandboxes agents.SandboxList
	var pods corev1.PodList
	var volumes corev1.PersistentVolumeClaimList
	if err := errors.Join(kube.List(ctx, &sandboxes, in), kube.List(ctx, &pods, in), kube.List(ctx, &volumes, in)); err != nil {
		return err
	}
	used := len(slices.DeleteFunc(sandboxes.Items, func(s agents.Sandbox) bool { return ownership.Pool(&s) != nil }))
	others := len(slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return ownership.Sandbox(&p) != nil }))
	if used+others+len(volumes.Items) > 0 {
		return fmt.Errorf("the namespace %s is not empty (sandboxes in use: %d, other pods: %d, volumes: %d); to delete those too, add --force", in, used, others, len(volumes.Items))
	}
	return nil
}

func await(ctx context.Context, namespace string, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, deleteWait, true, done); err != nil {
		return fmt.Errorf("the tenant is not gone yet; see `kubectl -n %s get pods`, and delete it again: %w", namespace, err)
	}
	return nil
}
