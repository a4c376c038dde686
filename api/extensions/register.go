// Package extensions holds the SandboxTemplate, SandboxClaim and SandboxWarmPool kinds.
//
// The types are the union of v1alpha1 and v1beta1. The API server serves both
// versions with this one schema and stores v1beta1.
//
// +kubebuilder:object:generate=true
// +groupName=extensions.agents.x-k8s.io
// +versionName=v1beta1
package extensions

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the stored version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "extensions.agents.x-k8s.io", Version: "v1beta1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&SandboxTemplate{}, &SandboxTemplateList{},
		&SandboxClaim{}, &SandboxClaimList{},
		&SandboxWarmPool{}, &SandboxWarmPoolList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
