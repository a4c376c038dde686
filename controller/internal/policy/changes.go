package policy

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// AffectsSandboxes passes the events of SandboxPolicies that can change a sandbox's life, its fence or
// its response to alerts, or the answer to a claim.
var AffectsSandboxes = predicate.Or(LifecycleChanged, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, is := &e.ObjectOld.(*v1alpha1.SandboxPolicy).Spec, &e.ObjectNew.(*v1alpha1.SandboxPolicy).Spec
	return was.OnAlert != is.OnAlert || !equality.Semantic.DeepEqual(was.Egress, is.Egress)
}})
