package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultPolicy is the name of the policy for a namespace's sandboxes that name none.
const DefaultPolicy = "default"

// SandboxPolicy says what sandboxes may reach, who may reach them, when they sleep and what follows an alert. One policy
// applies to a sandbox and nothing merges: the one that the annotation
// paddock.dev/policy names on the Sandbox or its template, else the namespace's
// "default", else the release's defaults. Edits reach running sandboxes.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sbp
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SandboxPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What is allowed. An empty spec lets the router in and nothing out.
	// +optional
	Spec SandboxPolicySpec `json:"spec,omitzero"`
	// Whether every entry is in force.
	// +optional
	Status SandboxPolicyStatus `json:"status,omitzero"`
}

// SandboxPolicySpec is the content of a SandboxPolicy.
type SandboxPolicySpec struct {
	// Where sandboxes may connect to.
	// +optional
	Egress Egress `json:"egress,omitzero"`
	// Who, besides the router, may connect to sandboxes. These callers bypass the
	// router's authorisation.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Ingress []IngressRule `json:"ingress,omitempty"`
	// Lets a sandbox that asks for it show its previews to anyone who knows their address.
	// Without this, every preview needs a link or a token.
	// +optional
	PublicPreviews bool `json:"publicPreviews,omitempty"`
	// How long a sandbox may go with no request open through the router before it
	// sleeps, such as 10m. The next request wakes it. Unset means never. A Sandbox
	// outside any claim obeys this only if it names the policy.
	// +kubebuilder:validation:XValidation:rule="!self.matches(\"^([0-9]{1,5}[hms]){1,3}$\") || duration(self) >= duration(\"2s\")",message="use at least 2s, or remove the field so that sandboxes never sleep"
	// +optional
	IdleTimeout Duration `json:"idleTimeout,omitempty"`
	// How many sandboxes under this policy may have a pod at once, not counting spares. As that
	// number is neared, or a quota refuses a pod, the idle one that was used longest ago sleeps.
	// Unset means no limit. A Sandbox outside any claim counts only if it names the policy.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxAwake int32 `json:"maxAwake,omitempty"`
	// The age at which a claim expires, asleep or not, such as 24h. Unset means never.
	// A Sandbox outside any claim obeys this only if it names the policy.
	// +kubebuilder:validation:XValidation:rule="!self.matches(\"^([0-9]{1,5}[hms]){1,3}$\") || duration(self) >= duration(\"1s\")",message="use at least 1s, or remove the field so that sandboxes never expire"
	// +optional
	MaxLifetime Duration `json:"maxLifetime,omitempty"`
	// What a sandbox keeps when it sleeps or is suspended. Memory keeps its processes and all
	// its files, and a sandbox that cannot keep them stays awake. Files keeps its work folder
	// and emptyDirs, and ends its processes. Volumes keeps only its PersistentVolumeClaims.
	// Unset means Memory where that is possible, and otherwise Files; an idle sandbox then
	// stays awake while it has a process that would end.
	// +optional
	SuspendMode SuspendMode `json:"suspendMode,omitempty"`
	// What happens to a sandbox in which a detection rule matches. Every alert is recorded.
	// +optional
	OnAlert AlertPolicy `json:"onAlert,omitzero"`
}

// AlertPolicy chooses the response to alerts.
type AlertPolicy struct {
	// Record does no more. Quarantine stops the pod, and keeps its volumes, files and memory until an
	// operator releases it. Delete removes the sandbox and its claim.
	Response Response `json:"response"`
	// The lowest priority that gets the response. The default is Critical.
	// +optional
	MinPriority Priority `json:"minPriority,omitempty"`
}

// Duration is whole hours, minutes and seconds, such as 90s or 1h30m.
// +kubebuilder:validation:MaxLength=18
// +kubebuilder:validation:XValidation:rule="self.matches(\"^([0-9]{1,5}[hms]){1,3}$\")",message="write whole hours, minutes and seconds with their units, such as 90s, 10m or 1h30m; a day is 24h"
type Duration string

// Value returns zero for a Duration that is unset or malformed.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(string(d))
	return max(value, 0)
}

// SuspendMode says what a stopped sandbox keeps.
// +kubebuilder:validation:Enum=Volumes;Files;Memory
type SuspendMode string

// Values of SuspendMode.
const (
	SuspendVolumes SuspendMode = "Volumes"
	SuspendFiles   SuspendMode = "Files"
	SuspendMemory  SuspendMode = "Memory"
)

// Egress lists the destinations that are allowed.
type Egress struct {
	// Hosts outside the cluster, by name.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Domains []DomainRule `json:"domains,omitempty"`
	// Services in the cluster.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Services []ServiceRule `json:"services,omitempty"`
	// Address ranges. Cloud metadata addresses stay closed whatever is listed.
	// +kubebuilder:validation:MaxItems=128
	// +optional
	CIDRs []CIDRRule `json:"cidrs,omitempty"`
	// Every TCP port of every public address, through the proxy. Private ranges, the
	// cluster's own names and cloud metadata addresses stay closed.
	// +optional
	PublicInternet bool `json:"publicInternet,omitempty"`
	// What a claim may ask for. None of it is open to a sandbox that has not asked.
	// +optional
	OnRequest EgressOffer `json:"onRequest,omitzero"`
}

// EgressOffer lists the destinations that a claim may ask for.
type EgressOffer struct {
	// Hosts outside the cluster, by name. A claim may ask for a whole wildcard, or for one name under it.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Domains []DomainRule `json:"domains,omitempty"`
	// Lets a claim ask for any public host or range, or for all of them with *.
	// +optional
	PublicInternet bool `json:"publicInternet,omitempty"`
}

// Port is a port number.
// +kubebuilder:validation:Minimum=1
// +kubebuilder:validation:Maximum=65535
type Port int32

// DomainRule allows TCP connections to a host name.
type DomainRule struct {
	// A name such as example.org, or *.example.com for exactly one more label: that
	// covers neither example.com nor a.b.example.com. Letter case and a trailing dot don't matter.
	// +kubebuilder:validation:MaxLength=254
	// +kubebuilder:validation:XValidation:rule="!self.contains(\"/\")",message="this is a URL or a range: write only the host name, such as example.com, and put ranges under cidrs"
	// +kubebuilder:validation:XValidation:rule="self.contains(\"/\") || !self.contains(\":\")",message="write the host name alone: its port goes under ports, and addresses go under cidrs"
	// +kubebuilder:validation:XValidation:rule="!self.matches(\"^[0-9.]+$\")",message="this is an address: put it under cidrs, with /32 after it"
	// +kubebuilder:validation:XValidation:rule="!self.contains(\"*\") || self.matches(\"^[*][.][^*.]+[.][^*]+$\")",message="a wildcard needs a domain of two labels or more, as in *.example.com; to allow everything, set publicInternet"
	// +kubebuilder:validation:XValidation:rule="self.contains(\"/\") || self.contains(\":\") || self.matches(\"^[*][.]?$\") || self.matches(\"^([*][.])?([a-zA-Z0-9_-]{1,63}[.])+[a-zA-Z0-9-]{1,63}[.]?$\")",message="write one full host name in ASCII, such as example.com, with no spaces or commas; Services go under services"
	Name string `json:"name"`
	// The ports. The default is 80 and 443.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Ports []Port `json:"ports,omitempty"`
	// If set, only these HTTP requests reach the host on these ports, whichever other entry opens it.
	// The rules of several entries for one host add up.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Paths []PathRule `json:"paths,omitempty"`
	// Secrets that egress puts in place of their placeholders, in HTTPS requests that this entry allows.
	// Under onRequest, a claim asks for each by name, which also opens the entry.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Secrets []SecretRule `json:"secrets,omitempty"`
	// Gives each HTTPS request that this entry allows the header Paddock-Identity: a signed
	// token that names the sandbox and its creator.
	// +optional
	Identity bool `json:"identity,omitempty"`
}

// ServiceRule allows connections to the pods behind a Service, and lookups of its name.
type ServiceRule struct {
	// The Service's name alone. It needs a selector.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches(\"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$\")",message="write the Service's name alone, in lower case: its namespace and ports have fields of their own"
	Name string `json:"name"`
	// The Service's namespace. The default is the sandbox's.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// The Service's ports. The default is all of them.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Ports []Port `json:"ports,omitempty"`
}

// CIDRRule allows connections to a range of addresses.
type CIDRRule struct {
	// A range such as 10.20.0.0/16 or 2001:db8::/32. It also lets allowed domains
	// resolve to private addresses in it, on its ports.
	// +kubebuilder:validation:MaxLength=49
	// +kubebuilder:validation:XValidation:rule="self.matches(\"^(([0-9]{1,3}[.]){3}[0-9]{1,3}|[0-9a-fA-F]*:[0-9a-fA-F:]+)/[0-9]{1,3}$\")",message="write a range with its length, such as 10.20.0.0/16, or 10.20.0.5/32 for one address"
	CIDR string `json:"cidr"`
	// The ports, for TCP and UDP. The default is all of them.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Ports []Port `json:"ports,omitempty"`
}

// IngressRule lets some pods connect to some of a sandbox's TCP ports.
type IngressRule struct {
	// The callers' namespace. The default is the sandbox's.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Labels that the callers' pods must have. The default is any pod in the namespace.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// The sandbox's ports. Port 61997 is the guest, which runs commands for anyone who reaches it.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Ports []Port `json:"ports"`
}

// SandboxPolicyStatus is the observed state of a SandboxPolicy.
type SandboxPolicyStatus struct {
	// Ready is False if some entries are left out, and says which. The others are in force.
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SandboxPolicyList is a list of SandboxPolicies.
// +kubebuilder:object:root=true
type SandboxPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SandboxPolicy `json:"items"`
}
