package extensions

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/agents"
)

// SandboxTemplate describes the sandboxes that pools and claims make.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sandboxtemplate
// +kubebuilder:printcolumn:name=Image,type=string,JSONPath=`.spec.podTemplate.spec.containers[0].image`
// +kubebuilder:printcolumn:name=Network,type=string,JSONPath=`.spec.networkPolicyManagement`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SandboxTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The sandbox to make, and what a claim may change in it.
	Spec SandboxTemplateSpec `json:"spec"`
	// Always empty. Accepted because early v1alpha1 clients send it.
	// +optional
	Status *SandboxTemplateStatus `json:"status,omitempty"`
}

// SandboxTemplateSpec is the content of a SandboxTemplate.
type SandboxTemplateSpec struct {
	agents.Blueprint `json:",inline"`

	// Network rules that replace the default ones. The router always gets in.
	// An empty list allows nothing. Edits reach running sandboxes.
	// +optional
	NetworkPolicy *NetworkPolicySpec `json:"networkPolicy,omitempty"`

	// Managed fences the sandboxes. Unmanaged leaves their network to you, and
	// needs the namespace label paddock.dev/allow-unmanaged-network=true.
	// +kubebuilder:default=Managed
	// +optional
	NetworkPolicyManagement NetworkPolicyManagement `json:"networkPolicyManagement,omitempty"`

	// Whether a claim may set environment variables: Disallowed, Allowed (add
	// only) or Overrides (add or replace).
	// +kubebuilder:default=Disallowed
	// +optional
	EnvVarsInjectionPolicy InjectionPolicy `json:"envVarsInjectionPolicy,omitempty"`

	// Whether a claim may bring volumes: Disallowed, Allowed (add only) or
	// Overrides (add or replace).
	// +kubebuilder:default=Disallowed
	// +optional
	VolumeClaimTemplatesPolicy InjectionPolicy `json:"volumeClaimTemplatesPolicy,omitempty"`
}

// SandboxTemplateStatus has no fields.
type SandboxTemplateStatus struct{}

// NetworkPolicySpec holds the rules of a Kubernetes NetworkPolicy.
type NetworkPolicySpec struct {
	// Who may connect to the sandbox. See "kubectl explain networkpolicy.spec.ingress".
	// +optional
	Ingress []networkingv1.NetworkPolicyIngressRule `json:"ingress,omitempty"`
	// Where the sandbox may connect to. See "kubectl explain networkpolicy.spec.egress".
	// +optional
	Egress []networkingv1.NetworkPolicyEgressRule `json:"egress,omitempty"`
}

// NetworkPolicyManagement says who writes a template's network policy.
// +kubebuilder:validation:Enum=Managed;Unmanaged
type NetworkPolicyManagement string

// Values of NetworkPolicyManagement.
const (
	Managed   NetworkPolicyManagement = "Managed"
	Unmanaged NetworkPolicyManagement = "Unmanaged"
)

// InjectionPolicy says what a claim may do to a list in its template.
// +kubebuilder:validation:Enum=Disallowed;Allowed;Overrides
type InjectionPolicy string

// Values of InjectionPolicy.
const (
	InjectionDisallowed InjectionPolicy = "Disallowed"
	InjectionAllowed    InjectionPolicy = "Allowed"
	InjectionOverrides  InjectionPolicy = "Overrides"
)

// SandboxTemplateList is a list of SandboxTemplates.
// +kubebuilder:object:root=true
type SandboxTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SandboxTemplate `json:"items"`
}
