package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api/agents"
)

// SandboxSnapshot is a running sandbox, saved: its files and, where that is possible, its processes.
// A new claim or Sandbox in the same namespace starts from it if it has the annotation
// paddock.dev/snapshot. The controller also keeps one for each sandbox that sleeps.
// Deleting the object deletes what was saved.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sbs
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Sandbox,type=string,JSONPath=`.spec.sandboxName`
// +kubebuilder:printcolumn:name=Contents,type=string,JSONPath=`.status.origin.contents`
// +kubebuilder:printcolumn:name=Bytes,type=integer,JSONPath=`.status.sizeBytes`
// +kubebuilder:printcolumn:name=Stored,type=string,JSONPath=`.status.conditions[?(@.type=="Stored")].status`
// +kubebuilder:printcolumn:name=Move,type=string,JSONPath=`.status.conditions[?(@.type=="Moved")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Node,type=string,priority=1,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type SandboxSnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to save.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a snapshot is taken once: create another"
	Spec SandboxSnapshotSpec `json:"spec"`
	// What was saved, and where it is.
	// +optional
	Status SandboxSnapshotStatus `json:"status,omitzero"`
}

// SandboxSnapshotSpec says what to save.
type SandboxSnapshotSpec struct {
	// A running Sandbox in this namespace, with no PersistentVolumeClaims. For a claim, this is its status.sandbox.name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	SandboxName string `json:"sandboxName"`
}

// ConditionStored is present on a SandboxSnapshot if the release has a store. It is True once the store has a copy.
const ConditionStored = "Stored"

// Reasons of the Stored condition.
const (
	ReasonUploaded     = "Uploaded"
	ReasonUploading    = "Uploading"
	ReasonUploadFailed = "UploadFailed"
)

// ConditionMoved is present on a SandboxSnapshot while its only copy is on a cordoned node.
// It is Unknown while the snapshot is on its way, and False if that needs a person.
const ConditionMoved = "Moved"

// Reasons of the Moved condition.
const (
	ReasonMoving        = "Moving"
	ReasonMoveStalled   = "MoveStalled"
	ReasonNoDestination = "NoDestination"
)

// SandboxSnapshotStatus is the observed state of a SandboxSnapshot.
type SandboxSnapshotStatus struct {
	// Ready is Unknown while the sandbox is being saved. False is final. Stored is True once the store has a copy.
	// Moved is present while the only copy is on a cordoned node, and False if it is stuck there.
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The pod that is saved.
	// +optional
	Origin SnapshotOrigin `json:"origin,omitzero"`
	// The size on the node.
	// +optional
	SizeBytes int64 `json:"sizeBytes,omitempty"`
	// The SHA-256 of the manifest, which holds each file's checksum.
	// +optional
	Digest string `json:"digest,omitempty"`
	// Which of the sandbox's files the snapshot lacks, if any.
	// +optional
	Missing string `json:"missing,omitempty"`
	// For a sleeping sandbox, the one pod that was allowed to wake from this snapshot.
	// +optional
	UsedBy types.UID `json:"usedBy,omitempty"`
	// The node of that pod.
	// +optional
	UsedOn string `json:"usedOn,omitempty"`
	// The node that keeps the files. Unset means the one that saved them.
	// +optional
	NodeName string `json:"nodeName,omitempty"`
	// The node that is taking the files over, because the one that keeps them is being drained.
	// +optional
	MoveTo string `json:"moveTo,omitempty"`
	// The container's image, by digest.
	// +optional
	Image string `json:"image,omitempty"`
	// What a node needs to restore the memory.
	// +optional
	Runtime RestoreRuntime `json:"runtime,omitzero"`
}

// Holder returns the name of the node that keeps the snapshot's files.
func (s *SandboxSnapshotStatus) Holder() string { return cmp.Or(s.NodeName, s.Origin.NodeName) }

// RestoreRuntime is what saved memory depends on.
type RestoreRuntime struct {
	// The SHA-256 of runsc. Only the very same program can restore what it saved.
	// +optional
	Runsc string `json:"runsc,omitempty"`
	// A digest of the processor's features.
	// +optional
	CPU string `json:"cpu,omitempty"`
}

// SnapshotContents says what a snapshot holds.
// +kubebuilder:validation:Enum=Files;MemoryAndFiles
type SnapshotContents string

// Values of SnapshotContents.
const (
	// ContentsFiles is an archive of each folder that the sandbox keeps.
	ContentsFiles SnapshotContents = "Files"
	// ContentsMemoryAndFiles is those archives and a checkpoint. The archives can be restored without it.
	ContentsMemoryAndFiles SnapshotContents = "MemoryAndFiles"
	// ContentsCheckpoint is snapshot format 1: a checkpoint that has the emptyDirs inside it.
	ContentsCheckpoint SnapshotContents = ""
)

// HasMemory reports whether there is a checkpoint.
func (c SnapshotContents) HasMemory() bool { return c != ContentsFiles }

// HasFiles reports whether the files can be restored without the memory.
func (c SnapshotContents) HasFiles() bool { return c != ContentsCheckpoint }

// SnapshotOrigin is what the controller knew of a sandbox when it asked for it to be saved.
type SnapshotOrigin struct {
	// The Sandbox's UID.
	SandboxUID types.UID `json:"sandboxUID"`
	// The pod's name.
	PodName string `json:"podName"`
	// The pod's UID.
	PodUID types.UID `json:"podUID"`
	// The node that saves the pod.
	NodeName string `json:"nodeName"`
	// What is saved. Unset means a checkpoint that has the files inside it.
	// +optional
	Contents SnapshotContents `json:"contents,omitempty"`
	// Whether the pod stops. Only the same Sandbox can then start from the snapshot, and only once.
	// +optional
	Sleep bool `json:"sleep,omitempty"`
	// A digest of the pod's spec. A Sandbox with another spec gets only the files.
	SpecDigest string `json:"specDigest"`
	// The image of the guest that was running, which a restored pod keeps.
	// +optional
	GuestImage string `json:"guestImage,omitempty"`
	// Whether that image was mounted as a volume.
	// +optional
	GuestImageVolume bool `json:"guestImageVolume,omitempty"`
	// The port that the guest was listening on, which a pod that gets the memory keeps. Unset means 8888.
	// +optional
	GuestPort int32 `json:"guestPort,omitempty"`
	// The path of each folder that is saved, by its key.
	// +optional
	Folders map[string]string `json:"folders,omitempty"`
	// What a fork is made from. Unset for a sleeping sandbox.
	// +optional
	Fork *ForkSource `json:"fork,omitempty"`
}

// ForkSource is what a fork has in common with the sandbox that was saved.
type ForkSource struct {
	// Whether the sandbox was a claim's. Only then can a claim start from the snapshot.
	// +optional
	Claimed bool `json:"claimed,omitempty"`
	// The Sandbox's annotations that name its template, its policy and the guest.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
	// The Sandbox's podTemplate.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate agents.PodTemplate `json:"podTemplate"`
}

// SandboxSnapshotList is a list of SandboxSnapshots.
// +kubebuilder:object:root=true
type SandboxSnapshotList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SandboxSnapshot `json:"items"`
}
