package extensions

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SandboxWarmPool keeps started sandboxes of one template waiting for claims.
// A claimed sandbox leaves the pool for good and a new one takes its place.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=swp
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name=Current,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=Ready,type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name=Template,type=string,JSONPath=`.spec.sandboxTemplateRef.name`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SandboxWarmPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// How many sandboxes to keep, and of which template.
	Spec SandboxWarmPoolSpec `json:"spec"`
	// How many there are. A pool that cannot fill says why in an Event.
	// +optional
	Status SandboxWarmPoolStatus `json:"status,omitzero"`
}

// SandboxWarmPoolSpec is the desired state of a SandboxWarmPool.
type SandboxWarmPoolSpec struct {
	// How many unclaimed sandboxes to keep, up to 100,000. With 0, every claim starts cold.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// The template of the pool's sandboxes.
	// +kubebuilder:validation:XValidation:rule="has(self.name) && self.name != \"\"",message="set name to a SandboxTemplate in the pool's namespace"
	SandboxTemplateRef Reference `json:"sandboxTemplateRef"`

	// What happens to waiting sandboxes when the template changes.
	// +optional
	UpdateStrategy *UpdateStrategy `json:"updateStrategy,omitempty"`

	// How long a scheduled member may stay unready before it is replaced. The
	// default is 300. It doubles, up to four times, while replacements fail too.
	// +kubebuilder:validation:Minimum=30
	// +optional
	ReadinessGracePeriodSeconds *int32 `json:"readinessGracePeriodSeconds,omitempty"`
}

// UpdateStrategy says how a pool follows its template.
type UpdateStrategy struct {
	// OnReplenish hands out the old members and refills with new ones; Recreate
	// replaces the old members at once. Claimed sandboxes are never touched.
	// +kubebuilder:default=OnReplenish
	// +optional
	Type UpdateStrategyType `json:"type,omitempty"`
}

// UpdateStrategyType names an UpdateStrategy.
// +kubebuilder:validation:Enum=OnReplenish;Recreate
type UpdateStrategyType string

// Values of UpdateStrategyType.
const (
	UpdateOnReplenish UpdateStrategyType = "OnReplenish"
	UpdateRecreate    UpdateStrategyType = "Recreate"
)

// SandboxWarmPoolStatus is the observed state of a SandboxWarmPool.
type SandboxWarmPoolStatus struct {
	// How many unclaimed sandboxes the pool has.
	// +optional
	Replicas int32 `json:"replicas"`
	// How many of them are Ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// A label selector that matches the members and their pods.
	// +optional
	Selector string `json:"selector,omitempty"`
	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// SandboxWarmPoolList is a list of SandboxWarmPools.
// +kubebuilder:object:root=true
type SandboxWarmPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SandboxWarmPool `json:"items"`
}
