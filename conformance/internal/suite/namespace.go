package suite

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient/wait"

	"github.com/paddock-sandbox/paddock/api"
)

const (
	// labelRun marks every namespace that a run makes. Its value is the run's ID.
	labelRun = api.PaddockPrefix + "conformance-run"

	requestTimeout = 30 * time.Second
)

// Namespace returns the case's namespace, which is made on first use.
func (t *T) Namespace() string {
	if t.namespace == "" {
		t.namespace = t.NewNamespace()
	}
	return t.namespace
}

// Join makes the case use a shared fixture's namespace. That namespace is not deleted when the case ends.
func (t *T) Join(namespace string) { t.namespace = namespace }

// NewNamespace creates another namespace, which is deleted when the case ends.
func (t *T) NewNamespace() string {
	t.Must(t.Ctx.Err(), "have time left to create a namespace")
	name := fmt.Sprintf("conformance-%s-%d", t.runner.id, t.runner.namespaces.Add(1))
	// Do not cancel the request with the case: it could still create the namespace after the clean-up has run.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Ctx), requestTimeout)
	defer cancel()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{labelRun: t.runner.id}}}
	t.Must(t.Cluster.Kube.Create(ctx, namespace), "create the namespace "+name)
	t.owned = append(t.owned, name)

	// The API server refuses pods until the default service account exists, and controllers would then back off.
	t.Eventually("Kubernetes to give the namespace its default service account", func() error {
		return t.Cluster.Kube.Get(t.Ctx, client.ObjectKey{Namespace: name, Name: "default"}, &corev1.ServiceAccount{})
	})
	return name
}

// deleteNamespaces starts deleting the case's namespaces, to free the nodes for other cases. It ignores errors, because
// removeNamespaces deletes whatever is left.
func (t *T) deleteNamespaces() {
	for _, name := range t.owned {
		_ = t.Cluster.Clientset.CoreV1().Namespaces().Delete(t.Ctx, name, metav1.DeleteOptions{})
	}
}

func (r *runner) selector() string { return labelRun + "=" + r.id }

// removeNamespaces deletes all of the run's namespaces and waits for them to go.
func (r *runner) removeNamespaces(ctx context.Context) error {
	if r.namespaces.Load() == 0 {
		return nil
	}
	r.shared.Clear()
	r.progress.Note("Removing the run's namespaces.")
	namespaces := r.cluster.Clientset.CoreV1().Namespaces()
	var seen error
	err := wait.For(func(ctx context.Context) (bool, error) {
		left, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: r.selector()})
		if seen = err; err != nil {
			return false, nil
		}
		seen = fmt.Errorf("%d are left", len(left.Items))
		for _, namespace := range left.Items {
			if namespace.DeletionTimestamp == nil {
				seen = errors.Join(seen, client.IgnoreNotFound(namespaces.Delete(ctx, namespace.Name, metav1.DeleteOptions{})))
			}
		}
		return len(left.Items) == 0, nil
	}, wait.WithContext(ctx), wait.WithImmediate(), wait.WithInterval(pollInterval), wait.WithTimeout(max(r.options.Patience, time.Minute)))
	if err != nil {
		return fmt.Errorf("remove the run's namespaces (try `kubectl delete namespace -l %s`): %w", r.selector(), seen)
	}
	return nil
}
