package scenario

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

func (s *stage) policy() *v1alpha1.SandboxPolicy {
	return &v1alpha1.SandboxPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: v1alpha1.DefaultPolicy},
		Spec:       v1alpha1.SandboxPolicySpec{SuspendMode: v1alpha1.SuspendMemory},
	}
}

func (s *stage) limitAwake(ctx context.Context, limit int) error {
	return s.Kube.Patch(ctx, s.policy(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"maxAwake":%d}}`, limit)))
}

func (s *stage) isAsleep(ctx context.Context, name string) (bool, error) {
	var sandbox agents.Sandbox
	err := s.watched.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, &sandbox)
	return meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionAsleep), err
}

func (s *stage) awaitAsleep(ctx context.Context, name string, want bool) error {
	return s.awaitPromptly(ctx, fmt.Sprintf("%s to have Asleep=%t", name, want), func(ctx context.Context) (bool, error) {
		asleep, err := s.isAsleep(ctx, name)
		return asleep == want, err
	})
}

// snapshotSizes returns the size, in MiB, of each finished snapshot in the namespace.
func (s *stage) snapshotSizes(ctx context.Context) (sizes []float64, err error) {
	var snapshots v1alpha1.SandboxSnapshotList
	err = s.Kube.List(ctx, &snapshots, client.InNamespace(s.namespace))
	for _, snapshot := range snapshots.Items {
		if snapshot.Status.SizeBytes > 0 {
			sizes = append(sizes, float64(snapshot.Status.SizeBytes)/(1<<20))
		}
	}
	return sizes, err
}
