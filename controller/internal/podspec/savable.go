package podspec

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// annotationBuild holds a savable pod's Build, as JSON. The controller's cache has no pod specs.
const annotationBuild = api.PaddockPrefix + "build"

// Build is what a restored pod must have in common with the pod that was saved.
type Build struct {
	SpecDigest       string `json:"spec"`
	GuestImage       string `json:"guest,omitempty"`
	GuestImageVolume bool   `json:"imageVolume,omitempty"`
	// GuestPort is unset for a guest that listens on 8888.
	GuestPort int32 `json:"guestPort,omitempty"`
	// FilesApart is false if the pod's emptyDirs are inside gVisor, as those of a format 1 snapshot are.
	FilesApart bool `json:"filesApart,omitempty"`
	// Pinned means that the pod runs a snapshot's image, by digest, and not its template's.
	Pinned bool `json:"pinned,omitempty"`
	// Folders has the path of each folder that the guest keeps, by its key.
	Folders map[string]string `json:"folders,omitempty"`
}

// BuildOf returns the zero Build for a pod that was not made to be saved.
func BuildOf(pod *corev1.Pod) (build Build) {
	_ = json.Unmarshal([]byte(pod.Annotations[annotationBuild]), &build)
	return build
}

func (b Build) mark(pod *corev1.Pod) {
	text, _ := json.Marshal(b)
	pod.Annotations[annotationBuild] = string(text)
}

// SpecDigest changes with anything in a Sandbox that a restored process could not follow.
// Snapshots hold it, so it must stay the same from one release to the next.
func SpecDigest(sandbox *agents.Sandbox) string {
	text, _ := json.Marshal(sandbox.Spec.PodTemplate.Spec)
	return naming.Digest(sandbox.Annotations[api.AnnotationGuest] + string(text))
}

// HasGuest reports whether a Sandbox asks for the guest.
func HasGuest(sandbox *agents.Sandbox) bool {
	return sandbox.Annotations[api.AnnotationGuest] == api.GuestInject && len(sandbox.Spec.PodTemplate.Spec.Containers) > 0
}

// WhyNotFiles returns why no pod of a Sandbox can have its files saved, or "".
func (s Settings) WhyNotFiles(sandbox *agents.Sandbox) string {
	switch {
	case !HasGuest(sandbox):
		return "The pod has no guest to hand its files over. Give its template the annotation " +
			api.AnnotationGuest + ": " + api.GuestInject + "."
	case !s.FileSleep:
		return "Saving files is off in this release. An operator can set global.sleep.files=true."
	case worksOnRootFileSystem(&sandbox.Spec.PodTemplate.Spec.Containers[0]) == "/":
		return "The work folder is the whole root file system. Set workingDir to a folder."
	}
	return ""
}

// WhyNotMemory returns why no pod of a Sandbox can have its memory saved, or "".
func (s Settings) WhyNotMemory(sandbox *agents.Sandbox) string {
	spec := sandbox.Spec.PodTemplate.Spec
	s.Runtimes.applyDefault(&spec)
	switch kind := s.Runtimes.KindOf(spec.RuntimeClassName); {
	case kind != GVisor:
		return "The pod runs on " + string(kind) + ", and only gVisor can save memory."
	case !s.MemorySleep:
		return "Memory sleep is off in this release. An operator can set global.sleep.memory=true."
	case len(spec.Containers) != 1 || len(spec.InitContainers) > 0:
		return "The pod has several containers, or init containers, so its memory cannot be saved."
	}
	for _, mount := range spec.Containers[0].VolumeMounts {
		if (mount.SubPath != "" || mount.SubPathExpr != "") && emptyDirNamed(&spec, mount.Name) != nil {
			return "The pod mounts a subPath of an emptyDir, so its memory cannot be saved."
		}
	}
	if slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
		return "The pod has an ephemeral volume, so its memory cannot be saved."
	}
	return ""
}

// markSavable records how a pod was built, if there is any way to save it.
func (s Settings) markSavable(pod *corev1.Pod, sandbox *agents.Sandbox) {
	keepsMemory := s.WhyNotMemory(sandbox) == ""
	if keepsMemory {
		pod.Annotations[sleepwire.AnnotationHint] = sleepwire.HintSavable
	} else if !KeepsFiles(pod) {
		return
	}
	build := Build{SpecDigest: SpecDigest(sandbox), FilesApart: true}
	if HasGuest(sandbox) {
		build.GuestImage, build.GuestImageVolume = s.Guest.Image, s.Guest.ImageVolume
		if port := s.guestPort(); port != routerwire.DefaultPort {
			build.GuestPort = port
		}
	}
	if KeepsFiles(pod) {
		_, build.Folders = foldersOf(&pod.Spec)
	}
	build.mark(pod)
}

// KeepsFiles reports whether a pod's guest can hand its files over.
func KeepsFiles(pod *corev1.Pod) bool { return pod.Annotations[sleepwire.AnnotationFolders] != "" }

// KeepsMemory reports whether a pod was made so that its memory can be saved.
func KeepsMemory(pod *corev1.Pod) bool { return pod.Annotations[sleepwire.AnnotationHint] != "" }

// CrashLosesFiles reports whether a restart of a pod's main container leaves the work folder empty.
func CrashLosesFiles(sandbox *agents.Sandbox, pod *corev1.Pod) bool {
	insideGVisor := KeepsMemory(pod) && !BuildOf(pod).FilesApart
	return insideGVisor || (HasGuest(sandbox) && !hasWorkVolume(pod) &&
		worksOnRootFileSystem(&sandbox.Spec.PodTemplate.Spec.Containers[0]) != "")
}
