package templatespec

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

// ErrNameTaken means that the name belongs to a template or pool that someone else manages.
var ErrNameTaken = errors.New("choose another name")

// CheckName returns an error if the name belongs to a template or pool that the caller may not replace. With forKey,
// the caller is an API key, which may replace only what was built with an API key. It returns the existing template, or
// an empty one.
func CheckName(ctx context.Context, kube client.Reader, key client.ObjectKey, forKey bool) (*extensions.SandboxTemplate, error) {
	template := &extensions.SandboxTemplate{}
	for kind, object := range map[string]client.Object{"template": template, "pool": &extensions.SandboxWarmPool{}} {
		if err := kube.Get(ctx, key, object); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := checkOwner(kind, object, forKey); err != nil {
			return nil, err
		}
	}
	return template, nil
}

func checkOwner(kind string, object client.Object, forKey bool) error {
	switch labels := object.GetLabels(); {
	case object.GetUID() == "":
	case labels[api.LabelManagedTemplate] != "true":
		return fmt.Errorf("the %s %s comes from a chart or a manifest, so it is left alone; %w", kind, object.GetName(), ErrNameTaken)
	case forKey && labels[api.LabelKey] == "":
		return fmt.Errorf("the %s %s was not built with an API key, so a key cannot replace it; %w", kind, object.GetName(), ErrNameTaken)
	}
	return nil
}

// SamePod reports whether two templates start the same pods.
func SamePod(a, b *agents.Blueprint) bool {
	return equality.Semantic.DeepEqual(a.PodTemplate.Spec, b.PodTemplate.Spec)
}

// Apply creates or replaces a template and its pool. It keeps what an operator has added to their metadata, such as a
// policy.
func Apply(ctx context.Context, kube client.Client, template *extensions.SandboxTemplate, pool *extensions.SandboxWarmPool) error {
	forKey := template.Labels[api.LabelKey] != ""
	write := func(kind string, stored, wanted client.Object, setSpec func()) error {
		return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			_, err := controllerutil.CreateOrUpdate(ctx, kube, stored, func() error {
				err := checkOwner(kind, stored, forKey)
				stored.SetLabels(overlay(stored.GetLabels(), wanted.GetLabels(), api.LabelKey, api.LabelBuild))
				annotations := overlay(stored.GetAnnotations(), wanted.GetAnnotations(), api.AnnotationAlias)
				if most, set := stored.GetAnnotations()[api.AnnotationMaxReplicas]; set && forKey {
					annotations[api.AnnotationMaxReplicas] = most // This is part of the pool's size, which is kept below.
				}
				stored.SetAnnotations(annotations)
				setSpec()
				return err
			})
			return err
		})
	}
	name := metav1.ObjectMeta{Namespace: template.Namespace, Name: template.Name}
	storedTemplate, storedPool := &extensions.SandboxTemplate{ObjectMeta: name}, &extensions.SandboxWarmPool{ObjectMeta: name}
	if err := write("template", storedTemplate, template, func() { storedTemplate.Spec.PodTemplate.Spec = template.Spec.PodTemplate.Spec }); err != nil {
		return err
	}
	return write("pool", storedPool, pool, func() {
		// E2B's SDKs cannot set a pool's size, so a rebuild through an API key keeps the replicas that an operator has
		// set.
		if storedPool.UID == "" || !forKey {
			storedPool.Spec.Replicas, storedPool.Spec.SandboxTemplateRef = pool.Spec.Replicas, pool.Spec.SandboxTemplateRef
		}
		if storedPool.UID == "" {
			storedPool.OwnerReferences = []metav1.OwnerReference{{
				APIVersion: extensions.GroupVersion.String(), Kind: "SandboxTemplate", Name: storedTemplate.Name, UID: storedTemplate.UID,
			}}
		}
	})
}

// overlay returns stored with the entries of wanted added. It first removes the stale keys, which describe the object's
// previous build and must not outlive it.
func overlay(stored, wanted map[string]string, stale ...string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, stored)
	for _, key := range stale {
		delete(merged, key)
	}
	maps.Copy(merged, wanted)
	return merged
}

// AwaitPool waits until the pool has no spares left from an earlier version of the template, and has a Ready spare
// unless its size is zero. If ctx ends or a spare is stuck, the error says what is blocking the pool.
func AwaitPool(
	ctx context.Context, kube client.Reader, template *extensions.SandboxTemplate, pool *extensions.SandboxWarmPool,
) error {
	obstacle := "the pool has no spares"
	err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var sandboxes agents.SandboxList
		if err := kube.List(ctx, &sandboxes, client.InNamespace(pool.Namespace), client.HasLabels{api.LabelPoolHash}); err != nil {
			return false, err
		}
		old, ready := false, *pool.Spec.Replicas == 0
		for _, spare := range sandboxes.Items {
			stuck := sandboxstate.Condition(spare.Status.Conditions, api.ConditionStuck)
			readiness := sandboxstate.Condition(spare.Status.Conditions, api.ConditionReady)
			switch owner := ownership.Pool(&spare); {
			case owner == nil || owner.Name != pool.Name || spare.DeletionTimestamp != nil:
			case !SamePod(&spare.Spec.Blueprint, &template.Spec.Blueprint):
				old = true
			case readiness.Status == metav1.ConditionTrue:
				ready = true
			case stuck.Reason == api.ReasonQuotaExceeded: // An old spare may be about to make room.
				obstacle = stuck.Message
			case stuck.Message != "":
				return false, errors.New(stuck.Message)
			default:
				obstacle = readiness.Message
			}
		}
		return ready && !old, nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %s", ctx.Err(), obstacle)
	}
	return err
}
