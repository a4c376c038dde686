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

// ErrNameTaken means that the name is that of a template or pool which someone else keeps.
var ErrNameTaken = errors.New("choose another name")

// CheckName refuses the name of a template or pool that the caller may not replace. An API key replaces only what keys have built.
// It returns the template that is there, or an empty one.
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

// Apply creates or replaces a template and its pool. It keeps what an operator has added to their metadata, such as a policy.
func Apply(ctx context.Context, kube client.Client, template *extensions.SandboxTemplate, pool *extensions.SandboxWarmPool) error {
	forKey := template.Labels[api.LabelKey] != ""
	write := func(kind string, stored, wanted client.Object, setSpec func()) error {
		return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			_, err := controllerutil.CreateOrUpdate(ctx, kube, stored, func() error {
				err := checkOwner(kind, stored, forKey)
				stored.SetLabels(overlay(stored.GetLabels(), wanted.GetLabels(), api.LabelKey, api.LabelBuild))
				stored.SetAnnotations(overlay(stored.GetAnnotations(), wanted.GetAnnotations(), api.AnnotationAlias))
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
		// E2B's SDKs say nothing of pools, so a key's rebuild keeps the size that an operator has set.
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

// overlay lays wanted over stored, from which it first removes the keys that only an earlier version may have had.
func overlay(stored, wanted map[string]string, stale ...string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, stored)
	for _, key := range stale {
		delete(merged, key)
	}
	maps.Copy(merged, wanted)
	return merged
}

// AwaitPool returns once a claim can get no spare of an earlier template and, if the pool keeps spares, gets a Ready one.
// If ctx ends or a spare is stuck, the error says what holds the pool back.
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
