package agents

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Sandbox is one isolated pod with a stable name, and volumes that outlive the pod.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sandbox
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:validation:XValidation:rule="!has(self.spec.service) || !self.spec.service || size(self.metadata.name) <= 63",message="a Service's name has at most 63 characters: shorten metadata.name or set spec.service to false"
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Claim,type=string,JSONPath=`.metadata.ownerReferences[?(@.kind=="SandboxClaim")].name`
// +kubebuilder:printcolumn:name=Isolation,type=string,JSONPath=`.status.conditions[?(@.type=="Isolated")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=IP,type=string,priority=1,JSONPath=`.status.podIPs[0]`
// +kubebuilder:printcolumn:name=Node,type=string,priority=1,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Sandbox struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run, and for how long.
	Spec SandboxSpec `json:"spec"`
	// What the controller last saw.
	// +optional
	Status SandboxStatus `json:"status,omitzero"`
}

// SandboxSpec is the desired state of a Sandbox.
// +kubebuilder:validation:XValidation:rule="has(self.volumeClaimTemplates) && size(self.volumeClaimTemplates) > 0 ? has(oldSelf.volumeClaimTemplates) && self.volumeClaimTemplates == oldSelf.volumeClaimTemplates : !has(oldSelf.volumeClaimTemplates) || size(oldSelf.volumeClaimTemplates) == 0",message="volumeClaimTemplates cannot be changed: edit the PersistentVolumeClaim itself, or create a new Sandbox"
type SandboxSpec struct {
	Blueprint `json:",inline"`

	// When the sandbox expires, in RFC 3339. Its pod and Service are then removed.
	// +optional
	ShutdownTime *metav1.Time `json:"shutdownTime,omitempty"`

	// What happens to this object when it expires: Retain keeps it and its
	// volumes; Delete removes it.
	// +kubebuilder:default=Retain
	// +optional
	ShutdownPolicy Fate `json:"shutdownPolicy,omitempty"`

	// Suspended removes the pod and keeps the volumes, the Service, the files and, if
	// the policy and the node allow, the processes and their memory. The
	// sandbox runs only while this is Running and replicas is 1.
	// +kubebuilder:default=Running
	// +optional
	OperatingMode OperatingMode `json:"operatingMode,omitempty"`

	// The v1alpha1 way to suspend: 0 means the same as operatingMode Suspended.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
}

// Suspended reports whether either version's way of suspending is in use.
func (s *SandboxSpec) Suspended() bool {
	return s.OperatingMode == ModeSuspended || (s.Replicas != nil && *s.Replicas == 0)
}

// OperatingMode says whether a sandbox should have a pod.
// +kubebuilder:validation:Enum=Running;Suspended
type OperatingMode string

// Values of OperatingMode.
const (
	ModeRunning   OperatingMode = "Running"
	ModeSuspended OperatingMode = "Suspended"
)

// SandboxStatus is the observed state of a Sandbox.
type SandboxStatus struct {
	// Phase, Ready, Suspended and PodScheduled; Finished once a pod has ended; Isolated
	// while there is a pod; Stuck while something that needs a person holds the
	// sandbox back; PolicyMissing while its SandboxPolicy does not exist;
	// Savable, Asleep, KeptAwake, MemoryKept, FilesKept and Lost for what it keeps.
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The name of the sandbox's Service, if it has one.
	// +optional
	Service string `json:"service,omitempty"`
	// The full DNS name of that Service.
	// +optional
	ServiceFQDN string `json:"serviceFQDN,omitempty"`
	// A label selector that matches the sandbox's pod.
	// +optional
	Selector string `json:"selector,omitempty"`
	// The pod's addresses. Empty once the pod is ending or its node is lost.
	// +optional
	PodIPs []string `json:"podIPs,omitempty"`
	// The node that the pod is on.
	// +optional
	NodeName string `json:"nodeName,omitempty"`
	// How many pods the sandbox has.
	// +optional
	Replicas int32 `json:"replicas"`
}

// SandboxList is a list of Sandboxes.
// +kubebuilder:object:root=true
type SandboxList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Sandbox `json:"items"`
}
