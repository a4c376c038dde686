package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SandboxBuild runs setup steps in a sandbox, pushes the result as an image, and writes a SandboxTemplate and a
// SandboxWarmPool for it. Deleting it cancels the build, and leaves the template. It is deleted a day after its end.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name becomes a label, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name=Template,type=string,JSONPath=`.spec.template`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SandboxBuild struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to build. It cannot change once it has a recipe.
	// +kubebuilder:validation:XValidation:rule="!has(oldSelf.recipe) || self == oldSelf",message="a build that has a recipe cannot change; create another"
	Spec SandboxBuildSpec `json:"spec"`
	// How far it has come.
	// +optional
	Status SandboxBuildStatus `json:"status,omitzero"`
}

// SandboxBuildSpec is the content of a SandboxBuild.
type SandboxBuildSpec struct {
	// The name of the template and the pool to write.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	Template string `json:"template"`
	// The size of the template's sandboxes, and what they run. The build's own sandbox has the same size.
	Settings TemplateSettings `json:"settings"`
	// How to make the image. The build waits until this is set.
	// +optional
	Recipe *Recipe `json:"recipe,omitempty"`
}

// TemplateSettings are what a template has beside its image.
type TemplateSettings struct {
	// The processor limit, in thousandths.
	// +kubebuilder:validation:Minimum=10
	MilliCPU int64 `json:"milliCPU"`
	// The memory limit.
	// +kubebuilder:validation:Minimum=64
	// +kubebuilder:validation:Maximum=16777216
	MemoryMiB int64 `json:"memoryMiB"`
	// How many spares the pool keeps at least. It grows with demand.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Pool int32 `json:"pool,omitempty"`
	// Run the sandboxes as root, with a writable root file system. E2B's SDKs still get the image's user unless they name another.
	// +optional
	Root bool `json:"root,omitempty"`
	// A shell command that each sandbox starts with.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	Start string `json:"start,omitempty"`
	// A shell command that is repeated until it succeeds, before a sandbox is Ready.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	Ready string `json:"ready,omitempty"`
}

// Recipe says how to make an image.
// +kubebuilder:validation:XValidation:rule="has(self.image) != has(self.fromTemplate)",message="give either image or fromTemplate"
type Recipe struct {
	// The image to start from.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Image string `json:"image,omitempty"`
	// A template in this namespace, whose image to start from.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	FromTemplate string `json:"fromTemplate,omitempty"`
	// The steps, in order. One is reused if it and all before it are unchanged.
	// +kubebuilder:validation:MaxItems=200
	// +optional
	Steps []BuildStep `json:"steps,omitempty"`
	// Hosts for the steps, from those that the build's policy offers on request.
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Allow []string `json:"allow,omitempty"`
	// Secrets for the steps, from those that the build's policy offers on request. Steps get placeholders.
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Secrets []string `json:"secrets,omitempty"`
	// How long the build may run. Unset means the release's limit.
	// +kubebuilder:validation:Minimum=1
	// +optional
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
}

// StepKind is what a step does. Each is named after a Dockerfile's instruction, but for AddUser.
// +kubebuilder:validation:Enum=Run;Copy;Env;Arg;User;Workdir;Entrypoint;Cmd;AddUser
type StepKind string

// Values of StepKind.
const (
	StepRun        StepKind = "Run"
	StepCopy       StepKind = "Copy"
	StepEnv        StepKind = "Env"
	StepArg        StepKind = "Arg"
	StepUser       StepKind = "User"
	StepWorkdir    StepKind = "Workdir"
	StepEntrypoint StepKind = "Entrypoint"
	StepCmd        StepKind = "Cmd"
	StepAddUser    StepKind = "AddUser"
)

// BuildStep is one step of a recipe.
type BuildStep struct {
	// What it does.
	Kind StepKind `json:"kind"`
	// For Run, Entrypoint and Cmd, a program and its arguments. For Copy, a path in the files and a destination.
	// For Env and Arg, names and values in turn. For the others, one user or folder. Values, destinations, users and
	// folders are a Dockerfile's words, in which quotes and variables count.
	// +kubebuilder:validation:MaxItems=512
	// +optional
	Args []string `json:"args,omitempty"`
	// USER[:GROUP]. Run runs as it in place of the present user, and Copy makes it the owner in place of root.
	// +optional
	User string `json:"user,omitempty"`
	// For Copy, the mode in octal that each file gets in place of its own.
	// +kubebuilder:validation:Pattern=`^[0-7]{3,4}$`
	// +optional
	Mode string `json:"mode,omitempty"`
	// For Copy, the hash under which a tar archive was uploaded.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	// +optional
	Files string `json:"files,omitempty"`
	// Run this step and all later ones, even if they could be reused.
	// +optional
	NoCache bool `json:"noCache,omitempty"`
	// What the log and errors call the step, such as a Dockerfile's line.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Title string `json:"title,omitempty"`
}

// BuildPhase is how far a build has come. It is empty while the build waits for its recipe or its turn.
type BuildPhase string

// Values of BuildPhase.
const (
	BuildRunning   BuildPhase = "Running"
	BuildSucceeded BuildPhase = "Succeeded"
	BuildFailed    BuildPhase = "Failed"
)

// SandboxBuildStatus is what the builder reports.
type SandboxBuildStatus struct {
	// Running, Succeeded or Failed. It is empty while the build waits.
	// +optional
	Phase BuildPhase `json:"phase,omitempty"`
	// Why it failed.
	// +optional
	Message string `json:"message,omitempty"`
	// The number of the step that failed, from 1.
	// +optional
	FailedStep int32 `json:"failedStep,omitempty"`
	// The image that was built, by digest.
	// +optional
	Image string `json:"image,omitempty"`
	// How many times it has been started. After an interruption it carries on from its last finished step.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`
	// When it first started.
	// +optional
	Started *metav1.Time `json:"started,omitempty"`
	// When it ended.
	// +optional
	Ended *metav1.Time `json:"ended,omitempty"`
	// The latest 64 KiB of its log.
	// +optional
	Log []string `json:"log,omitempty"`
	// How many lines came before those.
	// +optional
	DroppedLines int64 `json:"droppedLines,omitempty"`
}

// Finished reports whether the build has succeeded or failed.
func (s *SandboxBuildStatus) Finished() bool {
	return s.Phase == BuildSucceeded || s.Phase == BuildFailed
}

// LogFrom returns the lines from a line's number on, counting from 0, and how many of those asked for are no longer kept.
func (s *SandboxBuildStatus) LogFrom(line int64) (lines []string, missed int64) {
	index := line - s.DroppedLines
	return s.Log[min(max(index, 0), int64(len(s.Log))):], max(-index, 0)
}

// SandboxBuildList is a list of SandboxBuilds.
// +kubebuilder:object:root=true
type SandboxBuildList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SandboxBuild `json:"items"`
}
