package policy

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// AffectsSandboxes passes the events of SandboxPolicies that can change a sandbox's life or its fence, or the answer to a claim.
var AffectsSandboxes = predicate.Or(LifecycleChanged, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return !equality.Semantic.DeepEqual(e.ObjectOld.(*v1alpha1.SandboxPolicy).Spec.Egress, e.ObjectNew.(*v1alpha1.SandboxPolicy).Spec.Egress)
}})
