// Package agents holds the Sandbox kind.
//
// The types are the union of v1alpha1 and v1beta1. The API server serves both
// versions with this one schema and stores v1beta1.
//
// +kubebuilder:object:generate=true
// +groupName=agents.x-k8s.io
// +versionName=v1beta1
package agents

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the stored version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "agents.x-k8s.io", Version: "v1beta1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Sandbox{}, &SandboxList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
