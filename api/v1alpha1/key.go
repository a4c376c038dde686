package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SandboxKey lets whoever holds one API key create and use sandboxes in its namespace, through the router and with no
// access to Kubernetes. It holds only the key's hash. Deleting it revokes the key.
//
// +kubebuilder:object:root=true
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name becomes a label of the key's sandboxes, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name=Sandboxes,type=integer,JSONPath=`.spec.maxSandboxes`
// +kubebuilder:printcolumn:name=Rate,type=integer,JSONPath=`.spec.requestsPerSecond`
// +kubebuilder:printcolumn:name=Expires,type=string,JSONPath=`.spec.expires`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SandboxKey struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which key it is, and its limits.
	Spec SandboxKeySpec `json:"spec"`
}

// SandboxKeySpec is the content of a SandboxKey.
type SandboxKeySpec struct {
	// The SHA-256 of the key, in hex. `paddock key create --manifest` makes both.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	Hash string `json:"hash"`
	// When the key stops working. Unset means never.
	// +optional
	Expires *metav1.Time `json:"expires,omitempty"`
	// How many of the sandboxes that it has created may exist at once, paused ones included. It may have as many snapshots.
	// +kubebuilder:default=100
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	// +optional
	MaxSandboxes int32 `json:"maxSandboxes,omitempty"`
	// How many calls of the sandbox API each router replica takes from it, in bursts of ten times as many.
	// Commands and files do not count.
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	RequestsPerSecond int32 `json:"requestsPerSecond,omitempty"`
}

// Expired reports whether the key has stopped working.
func (k *SandboxKey) Expired() bool {
	return k.Spec.Expires != nil && !time.Now().Before(k.Spec.Expires.Time)
}

// SandboxKeyList is a list of SandboxKeys.
// +kubebuilder:object:root=true
type SandboxKeyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SandboxKey `json:"items"`
}
