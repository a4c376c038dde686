package auth

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
)

const (
	// podLifetime is how long an address's identity is cached. It is short because addresses are reused.
	podLifetime = 2 * time.Second
	// noPodLifetime is how long a miss is cached. It is shorter, because a new pod can call before its address is
	// published.
	noPodLifetime = 500 * time.Millisecond
	// podMaxIdle is how long an address may go unused and still keep its cached identity during an API server outage.
	podMaxIdle = time.Minute
)

// podIdentities maps a source address to its pod's service account. It queries the API server, because a watch would
// cache every pod in the cluster.
type podIdentities struct {
	cluster kubernetes.Interface
	rbac    *rbac
	callers *memo.Cache[Caller]
	// Known addresses and new ones draw on separate budgets.
	known, strangers *memo.Limiter
}

func newPodIdentities(cluster kubernetes.Interface, rbac *rbac) *podIdentities {
	callers := memo.NewLastingCache[Caller](cacheSize, podMaxIdle)
	return &podIdentities{cluster, rbac, callers, memo.NewLimiter(20, 100), memo.NewLimiter(10, 50)}
}

func (p *podIdentities) identify(ctx context.Context, source netip.Addr) (Caller, error) {
	address := source.String()
	return p.callers.Get(ctx, address, func(ctx context.Context, known bool) (Caller, time.Duration, error) {
		budget := p.strangers
		if known {
			budget = p.known
		}
		if !budget.Allow(address) {
			return nil, 0, tooMany("source addresses")
		}
		pods, err := p.cluster.CoreV1().Pods(metav1.NamespaceAll).List(ctx,
			metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("status.podIP", address).String()})
		if err != nil {
			return nil, 0, fmt.Errorf("list the pods at %s: %w", address, err)
		}
		id, ok := serviceAccountOf(pods.Items)
		if !ok {
			return nil, noPodLifetime, unauthenticated("address %s identifies no one: it must belong to exactly one live pod "+
				"that is neither a sandbox nor on the host network; send Authorization: Bearer <token> instead", address)
		}
		return p.rbac.user(id, ViaPod), podLifetime, nil
	})
}

func serviceAccountOf(pods []corev1.Pod) (identity, bool) {
	// A terminating pod still holds its address. A finished one does not.
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
	if len(pods) != 1 || pods[0].Spec.HostNetwork || isSandbox(&pods[0]) {
		return identity{}, false
	}
	namespace, account := pods[0].Namespace, cmp.Or(pods[0].Spec.ServiceAccountName, "default")
	return identity{
		Name:   ServiceAccountUser(namespace, account),
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
	}, true
}

// isSandbox accepts either the label or the owner reference, so that a sandbox is never mistaken for an ordinary pod.
func isSandbox(pod *corev1.Pod) bool {
	_, labelled := pod.Labels[api.LabelSandbox]
	return labelled || ownership.Sandbox(pod) != nil
}
