package find

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// live is the source that asks the API server.
type live struct {
	core      corev1client.CoreV1Interface
	sandboxes rest.Interface
	watched   *watches
}

// isName reports whether a name is safe in an API request's path. Names can come from annotations that a tenant wrote.
func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func (l *live) sandbox(ctx context.Context, namespace, name string) (*sandbox, error) {
	if !isName(name) {
		return nil, nil
	}
	var found agents.Sandbox
	err := l.sandboxes.Get().Namespace(namespace).Resource("sandboxes").Name(name).Do(ctx).Into(&found)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read sandbox %s/%s: %w", namespace, name, err)
	}
	return trimSandbox(&found), nil
}

// pods gets each name that the owner's pod might have. The API server cannot
// select by owner, and listing a namespace can mean thousands of pods.
func (l *live) pods(ctx context.Context, owner *sandbox) ([]*pod, error) {
	watched, err := l.watched.pods(ctx, owner)
	if err != nil || servingPod(watched, api.PhaseRunning) != nil {
		return watched, err
	}
	names := []string{owner.Name, owner.podName}
	for _, p := range watched {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	var pods []*pod
	for _, name := range slices.Compact(names) {
		if !isName(name) {
			continue
		}
		found, err := l.core.Pods(owner.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read pod %s/%s: %w", owner.Namespace, name, err)
		}
		if p := trimPod(found); p.sandbox == owner.UID {
			pods = append(pods, p)
		}
	}
	return pods, nil
}
