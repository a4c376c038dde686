package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SandboxAlert says that a detection rule matched in a sandbox. The sandbox's node creates
// it, and the controller responds as the sandbox's policy says. It outlives the sandbox.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sba
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Sandbox,type=string,JSONPath=`.spec.sandboxName`
// +kubebuilder:printcolumn:name=Priority,type=string,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name=Rule,type=string,JSONPath=`.spec.rule`
// +kubebuilder:printcolumn:name=Response,type=string,JSONPath=`.status.response`
// +kubebuilder:printcolumn:name=Released,type=boolean,JSONPath=`.released`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SandboxAlert struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What the node saw.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an alert is a record: to end its quarantine, set the top-level field released"
	Spec SandboxAlertSpec `json:"spec"`
	// An operator sets this to end the quarantine that the alert caused.
	// +optional
	Released bool `json:"released,omitempty"`
	// What the controller did.
	// +optional
	Status SandboxAlertStatus `json:"status,omitzero"`
}

// SandboxAlertSpec is one match of a rule.
type SandboxAlertSpec struct {
	// The Sandbox's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	SandboxName string `json:"sandboxName"`
	// The Sandbox's UID.
	SandboxUID types.UID `json:"sandboxUID"`
	// The pod's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	PodName string `json:"podName"`
	// The pod's UID.
	PodUID types.UID `json:"podUID"`
	// The node that reports. Admission lets each name only itself.
	NodeName string `json:"nodeName"`
	// When the node heard of the match.
	Time metav1.MicroTime `json:"time"`
	// What saw it.
	Source AlertSource `json:"source"`
	// The rule's name.
	// +kubebuilder:validation:MaxLength=128
	Rule string `json:"rule"`
	// The rule's priority.
	Priority Priority `json:"priority"`
	// The rule's tags.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=64
	// +optional
	Tags []string `json:"tags,omitempty"`
	// Details, by Falco's field names, such as proc.cmdline. The sandbox chose their text.
	// +kubebuilder:validation:MaxProperties=24
	// +optional
	Fields map[string]string `json:"fields,omitempty"`
}

// AlertSource is what saw a match.
// +kubebuilder:validation:Enum=gvisor;falco
type AlertSource string

// Values of AlertSource.
const (
	SourceGVisor AlertSource = "gvisor"
	SourceFalco  AlertSource = "falco"
)

// Priority is one of Falco's priorities.
// +kubebuilder:validation:Enum=Debug;Informational;Notice;Warning;Error;Critical;Alert;Emergency
type Priority string

// Values of Priority, from the lowest.
const (
	PriorityDebug         Priority = "Debug"
	PriorityInformational Priority = "Informational"
	PriorityNotice        Priority = "Notice"
	PriorityWarning       Priority = "Warning"
	PriorityError         Priority = "Error"
	PriorityCritical      Priority = "Critical"
	PriorityAlert         Priority = "Alert"
	PriorityEmergency     Priority = "Emergency"
)

// Rank grows with the priority. It is negative for an unknown one.
func (p Priority) Rank() int {
	return slices.Index([]Priority{
		PriorityDebug, PriorityInformational, PriorityNotice, PriorityWarning, PriorityError, PriorityCritical, PriorityAlert, PriorityEmergency,
	}, p)
}

// Response is what happens to a sandbox after an alert.
// +kubebuilder:validation:Enum=Record;Quarantine;Delete
type Response string

// Values of Response.
const (
	ResponseRecord     Response = "Record"
	ResponseQuarantine Response = "Quarantine"
	ResponseDelete     Response = "Delete"
)

// SandboxAlertStatus is the controller's answer to an alert.
type SandboxAlertStatus struct {
	// The response, which is decided once.
	// +optional
	Response Response `json:"response,omitempty"`
	// The claim that had the sandbox.
	// +optional
	ClaimName string `json:"claimName,omitempty"`
	// Why the policy was not followed, if it was not.
	// +optional
	Message string `json:"message,omitempty"`
}

// Quarantines reports whether the alert holds its sandbox stopped.
func (a *SandboxAlert) Quarantines() bool {
	return a.Status.Response == ResponseQuarantine && !a.Released
}

// SandboxAlertList is a list of SandboxAlerts.
// +kubebuilder:object:root=true
type SandboxAlertList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SandboxAlert `json:"items"`
}
