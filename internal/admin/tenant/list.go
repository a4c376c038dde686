package tenant

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
)

// Tenant is the current state of one tenant. Its JSON is the output of `paddock tenant list`.
type Tenant struct {
	Name      string                `json:"name"`
	Namespace string                `json:"namespace"`
	Status    corev1.NamespacePhase `json:"status"`
	CPU       Use                   `json:"cpu"`
	Memory    Use                   `json:"memory"`
	Pods      Use                   `json:"pods"`
	Labels    map[string]string     `json:"-"`
}

// Use is a tenant's usage and quota of one resource.
type Use struct {
	Used resource.Quantity `json:"used"`
	// Quota is nil if nothing sets a limit.
	Quota *resource.Quantity `json:"quota"`
}

func (u Use) String() string {
	if u.Quota == nil {
		return "no quota"
	}
	return u.Used.String() + "/" + u.Quota.String()
}

// List returns the tenants by name, whichever tool made them.
func List(ctx context.Context, kube client.Reader) ([]Tenant, error) {
	var namespaces corev1.NamespaceList
	var quotas corev1.ResourceQuotaList
	for _, list := range []client.ObjectList{&namespaces, &quotas} {
		if err := kube.List(ctx, list, client.HasLabels{api.LabelTenant}); err != nil {
			return nil, fmt.Errorf("list the tenants: %w", err)
		}
	}
	quotaOf := map[string]corev1.ResourceQuota{}
	for _, quota := range quotas.Items {
		if quota.Name == quotaName {
			quotaOf[quota.Namespace] = quota
		}
	}
	tenants := []Tenant{}
	for _, namespace := range namespaces.Items {
		quota := quotaOf[namespace.Name]
		use := func(name corev1.ResourceName) Use {
			if hard, set := quota.Spec.Hard[name]; set {
				return Use{Used: quota.Status.Used[name], Quota: &hard}
			}
			return Use{}
		}
		tenants = append(tenants, Tenant{
			Name: namespace.Labels[api.LabelTenant], Namespace: namespace.Name, Status: namespace.Status.Phase, Labels: namespace.Labels,
			CPU: use(corev1.ResourceRequestsCPU), Memory: use(corev1.ResourceRequestsMemory), Pods: use(corev1.ResourcePods),
		})
	}
	return tenants, nil
}
