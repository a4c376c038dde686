package doctor

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

func (e *exam) checkPools(ctx context.Context) (string, error) {
	var pools extensions.SandboxWarmPoolList
	if err := e.Kube.List(ctx, &pools); err != nil {
		return "", err
	}
	for _, pool := range pools.Items {
		if pool.DeletionTimestamp == nil && pool.Status.ReadyReplicas < ptr.Deref(pool.Spec.Replicas, 1) {
			if err := e.explainShortPool(ctx, &pool); err != nil {
				return "", err
			}
		}
	}
	return "No pool is short of spares.", nil
}

func (e *exam) explainShortPool(ctx context.Context, pool *extensions.SandboxWarmPool) error {
	short := fmt.Sprintf("The pool %s has %d of %d spares ready.", nameOf(pool), pool.Status.ReadyReplicas, ptr.Deref(pool.Spec.Replicas, 1))
	template := client.ObjectKey{Namespace: pool.Namespace, Name: pool.Spec.SandboxTemplateRef.Name}
	if err := e.Kube.Get(ctx, template, &extensions.SandboxTemplate{}); apierrors.IsNotFound(err) {
		e.add(Failed, short+" Its template "+template.Name+" does not exist.", "Create the template, or correct sandboxTemplateRef.")
		return nil
	} else if err != nil {
		return err
	}
	var members agents.SandboxList
	if err := e.Kube.List(ctx, &members, client.InNamespace(pool.Namespace), client.HasLabels{api.LabelPoolHash}); err != nil {
		return err
	}
	for _, member := range members.Items {
		stuck := meta.FindStatusCondition(member.Status.Conditions, api.ConditionStuck)
		if owner := ownership.Pool(&member); owner == nil || owner.UID != pool.UID || stuck == nil {
			continue
		}
		status := Failed
		if stuck.Reason == api.ReasonQuotaExceeded || stuck.Reason == api.ReasonUnschedulable {
			status = Warning // The tenant or cluster is full, but nothing is broken.
		}
		e.add(status, short+" "+stuck.Message, "See "+stuck.Reason+" in docs/troubleshooting.md.")
		return nil
	}
	e.add(Warning, short, "It may be refilling. If this lasts, see: kubectl -n "+pool.Namespace+" describe sandboxwarmpool "+pool.Name)
	return nil
}
