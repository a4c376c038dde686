package extensions

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/agents"
)

// SandboxClaim asks for a sandbox of its own: a warm one from a pool if there is
// one, else a new one. Deleting the claim destroys the sandbox.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sandboxclaim
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Sandbox,type=string,JSONPath=`.status.sandbox.name`
// +kubebuilder:printcolumn:name=Isolation,type=string,JSONPath=`.status.conditions[?(@.type=="Isolated")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type SandboxClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Where the sandbox comes from, and how long it lives.
	Spec SandboxClaimSpec `json:"spec"`
	// The sandbox that the claim was given.
	// +optional
	Status SandboxClaimStatus `json:"status,omitzero"`
}

// The references are checked on creation only, because a client typed for one
// version drops the other version's reference when it updates a claim.

// SandboxClaimSpec is the desired state of a SandboxClaim.
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || (has(self.warmPoolRef) && has(self.warmPoolRef.name) && self.warmPoolRef.name != \"\") != (has(self.sandboxTemplateRef) && has(self.sandboxTemplateRef.name) && self.sandboxTemplateRef.name != \"\")",optionalOldSelf=true,message="set exactly one of warmPoolRef.name and sandboxTemplateRef.name"
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || !has(self.warmpool) || self.warmpool in [\"\", \"default\"] || !has(self.warmPoolRef) || !has(self.warmPoolRef.name) || self.warmPoolRef.name == \"\"",optionalOldSelf=true,message="warmpool goes with sandboxTemplateRef: remove it, or name the template instead of warmPoolRef"
type SandboxClaimSpec struct {
	// The pool to take a sandbox from, which also supplies the template. The
	// name "shadow-pool-X" means template X. Ignored once the claim has a sandbox.
	// +optional
	WarmPoolRef Reference `json:"warmPoolRef,omitzero"`

	// The template of the sandbox: the v1alpha1 alternative to warmPoolRef.
	// Ignored once the claim has a sandbox.
	// +optional
	SandboxTemplateRef Reference `json:"sandboxTemplateRef,omitzero"`

	// With sandboxTemplateRef, which pools may serve the claim: "default" or unset
	// for any pool of the template, "none" to start cold, or a pool's name.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	WarmPool string `json:"warmpool,omitempty"`

	// When the claim ends by itself.
	// +optional
	Lifecycle *Lifecycle `json:"lifecycle,omitempty"`

	// Labels and annotations to add to the pod, warm or cold. Labels need an
	// allowed domain (sandbox.users.io by default), and neither may contradict the template.
	// +optional
	AdditionalPodMetadata agents.PodMetadata `json:"additionalPodMetadata,omitzero"`

	// Environment variables to set, if the template permits. They force a cold start.
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Env []EnvVar `json:"env,omitempty"`

	// Volumes to add, if the template permits. They force a cold start.
	// +optional
	VolumeClaimTemplates agents.VolumeClaimTemplates `json:"volumeClaimTemplates,omitempty"`
}

// Reference names an object in the same namespace.
type Reference struct {
	// The object's name. Empty means unset.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`
}

// Lifecycle says when a claim expires and what happens then.
type Lifecycle struct {
	// When the claim expires, in RFC 3339.
	// +optional
	ShutdownTime *metav1.Time `json:"shutdownTime,omitempty"`

	// How long after its pod has ended the claim expires.
	// +kubebuilder:validation:Minimum=0
	// +optional
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`

	// Expiry always destroys the sandbox. Retain keeps the claim; Delete removes
	// it; DeleteForeground removes it once the sandbox is gone.
	// +kubebuilder:default=Retain
	// +optional
	ShutdownPolicy ShutdownPolicy `json:"shutdownPolicy,omitempty"`
}

// ShutdownPolicy says what becomes of an expired claim.
// +kubebuilder:validation:Enum=Delete;DeleteForeground;Retain
type ShutdownPolicy string

// Values of ShutdownPolicy.
const (
	ShutdownDelete           ShutdownPolicy = "Delete"
	ShutdownDeleteForeground ShutdownPolicy = "DeleteForeground"
	ShutdownRetain           ShutdownPolicy = "Retain"
)

// EnvVar is an environment variable that a claim sets.
type EnvVar struct {
	// The variable's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The variable's value.
	Value string `json:"value"`
	// The container to set it in. The default is the first.
	// +optional
	ContainerName string `json:"containerName,omitempty"`
}

// SandboxClaimStatus is the observed state of a SandboxClaim.
type SandboxClaimStatus struct {
	// Ready; the sandbox's Finished, Isolated, PolicyMissing, Asleep, MemoryKept and Quarantined; and Stuck while
	// something that needs a person holds the claim back.
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The claim's sandbox.
	// +optional
	Sandbox ClaimedSandbox `json:"sandbox,omitzero"`
}

// ClaimedSandbox says where a claim's sandbox is.
type ClaimedSandbox struct {
	// The Sandbox's name. Once set, it never changes.
	// +optional
	Name string `json:"name,omitempty"`
	// The same name, spelled as early v1alpha1 clients read it. Set for claims that name a template.
	// +optional
	LegacyName string `json:"Name,omitempty"`
	// The addresses of the sandbox's pod.
	// +optional
	PodIPs []string `json:"podIPs,omitempty"`
	// The full DNS name of the sandbox's Service, if it has one.
	// +optional
	ServiceFQDN string `json:"serviceFQDN,omitempty"`
}

// SandboxClaimList is a list of SandboxClaims.
// +kubebuilder:object:root=true
type SandboxClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SandboxClaim `json:"items"`
}
