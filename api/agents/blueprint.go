package agents

import corev1 "k8s.io/api/core/v1"

// Blueprint is what a Sandbox and a SandboxTemplate have in common.
type Blueprint struct {
	// The pod to run. Edits to its metadata reach a running pod; edits to its
	// spec apply to the next pod, for example after a suspend.
	PodTemplate PodTemplate `json:"podTemplate"`

	// Volumes that outlive the pod. Each entry becomes the PersistentVolumeClaim
	// "<entry name>-<sandbox name>" and a pod volume with the entry's name.
	// +optional
	VolumeClaimTemplates VolumeClaimTemplates `json:"volumeClaimTemplates,omitempty"`

	// Whether the sandbox has a headless Service of its own name. When unset, an
	// existing Service is kept, and a Sandbox outside any pool or claim gets one.
	// +optional
	Service *bool `json:"service,omitempty"`

	// What to do with a pod in phase Failed: Retain leaves it and reports
	// Finished; Recreate replaces it, after 5 seconds to 5 minutes if it keeps failing.
	// +kubebuilder:default=Retain
	// +optional
	FailedPodPolicy FailedPodPolicy `json:"failedPodPolicy,omitempty"`

	// What happens to the volumes when the Sandbox is deleted.
	// +optional
	PersistentVolumeClaimRetentionPolicy *VolumeRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy,omitempty"`
}

// PodTemplate describes a sandbox's pod.
type PodTemplate struct {
	// The pod's spec. See "kubectl explain pod.spec".
	Spec corev1.PodSpec `json:"spec"`
	// The pod's labels and annotations. Keys under agents.x-k8s.io/ are not copied.
	// +optional
	Metadata PodMetadata `json:"metadata,omitzero"`
}

// PodMetadata is the metadata that users may put on a pod.
type PodMetadata struct {
	// Labels for the pod.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations for the pod.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// VolumeClaimTemplates is a list of volumes with distinct names.
// +kubebuilder:validation:MaxItems=128
// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, b.metadata.name == a.metadata.name))",message="two entries have the same metadata.name: rename one"
type VolumeClaimTemplates []VolumeClaimTemplate

// VolumeClaimTemplate describes one PersistentVolumeClaim.
type VolumeClaimTemplate struct {
	// The volume's name, labels and annotations.
	Metadata VolumeMetadata `json:"metadata"`
	// The claim's spec. See "kubectl explain persistentvolumeclaim.spec".
	Spec corev1.PersistentVolumeClaimSpec `json:"spec"`
}

// VolumeMetadata names a volume.
type VolumeMetadata struct {
	// The name that the containers' volumeMounts refer to.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Labels for the PersistentVolumeClaim.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations for the PersistentVolumeClaim.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// FailedPodPolicy says what becomes of a failed pod.
// +kubebuilder:validation:Enum=Retain;Recreate
type FailedPodPolicy string

// Values of FailedPodPolicy.
const (
	FailedPodRetain   FailedPodPolicy = "Retain"
	FailedPodRecreate FailedPodPolicy = "Recreate"
)

// VolumeRetentionPolicy says what becomes of a Sandbox's volumes.
type VolumeRetentionPolicy struct {
	// Delete removes the volumes with the Sandbox; Retain leaves them. The
	// volumes of an unclaimed pool member are always removed.
	// +kubebuilder:default=Delete
	// +optional
	WhenDeleted Fate `json:"whenDeleted,omitempty"`
}

// Fate says whether something is deleted or kept.
// +kubebuilder:validation:Enum=Delete;Retain
type Fate string

// Values of Fate.
const (
	Delete Fate = "Delete"
	Retain Fate = "Retain"
)
