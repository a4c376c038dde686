package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CompiledPolicy is what egress enforces for the pods whose label paddock.dev/fence is its name. The controller
// writes it from a SandboxPolicy, and undoes edits. Without one, the proxy and DNS allow those pods nothing.
//
// +kubebuilder:object:root=true
type CompiledPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The rules, with every default filled in and every bad entry left out.
	// +optional
	Spec CompiledPolicySpec `json:"spec,omitzero"`
}

// CompiledPolicySpec is the content of a CompiledPolicy.
type CompiledPolicySpec struct {
	Egress `json:",inline"`
	// Closes port 53 everywhere, because Cilium filters lookups and the proxy must not bypass it.
	// +optional
	NoDNSPort bool `json:"noDNSPort,omitempty"`
}

// CompiledPolicyList is a list of CompiledPolicies.
// +kubebuilder:object:root=true
type CompiledPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CompiledPolicy `json:"items"`
}
