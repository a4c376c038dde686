// Package v1alpha1 holds Paddock's own kinds.
//
// +kubebuilder:object:generate=true
// +groupName=paddock.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "paddock.dev", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &SandboxPolicy{}, &SandboxPolicyList{}, &SandboxSnapshot{}, &SandboxSnapshotList{}, &SandboxAlert{}, &SandboxAlertList{},
		&SandboxKey{}, &SandboxKeyList{}, &SandboxBuild{}, &SandboxBuildList{}, &CompiledPolicy{}, &CompiledPolicyList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
