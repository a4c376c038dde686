// Package scheme registers Kubernetes' kinds and Paddock's in one scheme.
package scheme

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// New returns a scheme with the built-in kinds and ours.
func New() *runtime.Scheme {
	s := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, agents.AddToScheme, extensions.AddToScheme, v1alpha1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(s))
	return s
}
