// Package cilium keeps one CiliumNetworkPolicy for each fence, with what a NetworkPolicy
// cannot say: domains, the names that may be looked up, and a denial of metadata addresses.
//
// The fence's NetworkPolicies hold everything else, and close it, so a policy of this
// package that is late or missing leaves names closed. No other package imports Cilium.
package cilium

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"strings"

	ciliumv2 "github.com/cilium/cilium/pkg/k8s/apis/cilium.io/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// Kind is the one kind of Cilium's that the controller uses.
var Kind = ciliumv2.SchemeGroupVersion.WithKind(ciliumv2.CNPKindDefinition)

// Object returns an empty policy, to watch.
func Object() client.Object { return &ciliumv2.CiliumNetworkPolicy{} }

// Register teaches a manager's scheme the kind, and limits its cache to our own policies.
func Register(scheme *runtime.Scheme, cached *cache.Options) {
	scheme.AddKnownTypes(Kind.GroupVersion(), Object(), &ciliumv2.CiliumNetworkPolicyList{})
	metav1.AddToGroupVersion(scheme, Kind.GroupVersion())
	cached.ByObject[Object()] = cache.ByObject{Label: labels.SelectorFromSet(labels.Set{api.LabelSandbox: "true"})}
}

// Fence is the pods of a namespace that share a value of the fence label.
type Fence struct {
	Namespace, Label string
	// Owner is the template or SandboxPolicy, if any, that the fence goes with.
	Owner *metav1.OwnerReference
	// Rules is nil if Cilium is to allow nothing, not even lookups.
	Rules *v1alpha1.Egress
}

// Policies writes the policies.
type Policies struct {
	Kube          *kubeapi.Client
	ClusterDomain string
	// Resolvers are the link-local addresses, if any, at which pods reach the cluster's DNS.
	Resolvers []netip.Addr
}

// Keep creates a fence's policy or puts it right. It reads only the cache when nothing is to be done.
func (p *Policies) Keep(ctx context.Context, fence Fence) error {
	want := p.render(fence)
	key := client.ObjectKeyFromObject(want)
	var cached, have ciliumv2.CiliumNetworkPolicy
	if p.Kube.Get(ctx, key, &cached, client.UnsafeDisableDeepCopy) == nil && matches(&cached, want) {
		return nil
	}
	err := p.Kube.Live.Get(ctx, key, &have)
	if apierrors.IsNotFound(err) {
		return kubestatus.Refusal(Kind.Kind, p.Kube.Create(ctx, want))
	} else if err != nil || matches(&have, want) {
		return err
	}
	metav1.SetMetaDataLabel(&have.ObjectMeta, api.LabelSandbox, "true")
	have.OwnerReferences, have.Spec, have.Specs = want.OwnerReferences, want.Spec, nil
	err = kubestatus.Refusal(Kind.Kind, p.Kube.Update(ctx, &have))
	if kubestatus.AsProblem(err) != nil {
		// The old rules may open what the edit was meant to close.
		return errors.Join(err, p.Kube.Remove(ctx, &have))
	}
	return err
}

// Prune deletes a namespace's policies but for those of the fences with these labels.
func (p *Policies) Prune(ctx context.Context, namespace string, fences map[string]bool) error {
	var existing ciliumv2.CiliumNetworkPolicyList
	errs := []error{p.Kube.List(ctx, &existing, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)}
	for i := range existing.Items {
		policy := &existing.Items[i]
		if fence, ours := strings.CutPrefix(policy.Name, namePrefix); ours && !fences[fence] {
			errs = append(errs, p.Kube.Remove(ctx, policy))
		}
	}
	return errors.Join(errs...)
}

// matches compares rules as JSON, because Cilium's types hold caches that are no part of them.
func matches(have, want *ciliumv2.CiliumNetworkPolicy) bool {
	haveSpec, _ := json.Marshal(have.Spec)
	wantSpec, _ := json.Marshal(want.Spec)
	return have.Labels[api.LabelSandbox] == "true" && len(have.Specs) == 0 && bytes.Equal(haveSpec, wantSpec) &&
		equality.Semantic.DeepEqual(have.OwnerReferences, want.OwnerReferences)
}
