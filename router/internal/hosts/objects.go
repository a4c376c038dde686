package hosts

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// objects reads from the API server what the router's watches do not keep: DNS settings and creation times.
type objects struct {
	sandboxes, claims dynamic.NamespaceableResourceInterface
}

func newObjects(config *rest.Config) (objects, error) {
	cluster, err := dynamic.NewForConfig(config)
	if err != nil {
		return objects{}, err
	}
	return objects{
		sandboxes: cluster.Resource(agents.GroupVersion.WithResource("sandboxes")),
		claims:    cluster.Resource(extensions.GroupVersion.WithResource("sandboxclaims")),
	}, nil
}

// Sandbox returns the Sandbox of a name or, for an alias, the one that it points to. It checks nobody's rights.
func (o objects) Sandbox(ctx context.Context, namespace, name string) (*agents.Sandbox, error) {
	sandbox, err := o.readSandbox(ctx, namespace, name)
	if err == nil && ownership.AliasOf(sandbox) != "" {
		return o.readSandbox(ctx, namespace, ownership.AliasOf(sandbox))
	}
	return sandbox, err
}

func (o objects) readSandbox(ctx context.Context, namespace, name string) (*agents.Sandbox, error) {
	object, err := o.sandboxes.Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, routerwire.Errorf(routerwire.CodeNotFound, "sandbox %s in namespace %s is gone", name, namespace)
	} else if err != nil {
		return nil, fmt.Errorf("read sandbox %s/%s: %w", namespace, name, err)
	}
	var sandbox agents.Sandbox
	return &sandbox, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &sandbox)
}

// inUseBefore reports whether a sandbox came into use before a time. A warm sandbox came into use when it was claimed.
func (o objects) inUseBefore(ctx context.Context, sandbox *agents.Sandbox, at time.Time) bool {
	at = at.Truncate(time.Second) // Creation times have whole seconds.
	if !sandbox.CreationTimestamp.Time.Before(at) {
		return false
	}
	owner := ownership.Claim(sandbox)
	if owner == nil {
		return true
	}
	claim, err := o.claims.Namespace(sandbox.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	return err != nil || claim.GetUID() != owner.UID || claim.GetCreationTimestamp().Time.Before(at)
}
