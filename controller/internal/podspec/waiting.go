package podspec

import (
	"encoding/json"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// annotationShape holds a waiting pod's Shape.Digest.
const annotationShape = api.PaddockPrefix + "shape"

// Shape is a kind of waiting pod. Sandboxes with the same Digest can use each other's.
type Shape struct {
	Digest string
	// NewPod returns another such pod, with a name of its own.
	NewPod func() *corev1.Pod
}

// ShapeOf returns the digest of a waiting pod's Shape.
func ShapeOf(pod *corev1.Pod) string { return pod.Annotations[annotationShape] }

// CanUseWaitingPod reports whether a Sandbox can take over a pod that was started from its template in advance.
//
// It cannot if it has volumes or a Service that depend on its name, or if its containers read the pod's name or labels.
// Nor can it if its spec differs from the template's, since keeping a pod for each such sandbox would use the resources
// that sleep saves.
func CanUseWaitingPod(sandbox *agents.Sandbox, template *extensions.SandboxTemplate) bool {
	own, _ := json.Marshal(sandbox.Spec.PodTemplate.Spec)
	common, _ := json.Marshal(template.Spec.PodTemplate.Spec)
	for _, volume := range sandbox.Spec.PodTemplate.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil {
			return false
		}
	}
	return ownership.Claim(sandbox) != nil && HasGuest(sandbox) && len(sandbox.Spec.VolumeClaimTemplates) == 0 &&
		!ptr.Deref(sandbox.Spec.Service, false) && string(own) == string(common) &&
		len(sandbox.Spec.PodTemplate.Spec.Containers) == 1 && len(sandbox.Spec.PodTemplate.Spec.InitContainers) == 0 &&
		sandbox.Spec.PodTemplate.Spec.Containers[0].Lifecycle == nil &&
		!strings.Contains(string(own), `"metadata.name"`) && !strings.Contains(string(own), `"metadata.labels`)
}

// WaitingShape describes the pod that BuildFrom would build, without anything specific to the Sandbox or its snapshot.
func (s Settings) WaitingShape(
	from Restore, sandbox *agents.Sandbox, template *extensions.SandboxTemplate, namespace *corev1.Namespace, network Network,
) (Shape, error) {
	owner := metav1.NewControllerRef(template, extensions.GroupVersion.WithKind("SandboxTemplate"))
	owner.BlockOwnerDeletion = nil
	// The pod gets the labels and the marks for autoscalers that a spare of the template has.
	spare := agents.Sandbox{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: sandbox.Namespace, Labels: map[string]string{api.LabelTemplateHash: naming.Hash(template.Name)},
			Annotations:     map[string]string{api.AnnotationGuest: api.GuestInject},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: "SandboxWarmPool", Controller: new(true)}},
		},
		Spec: agents.SandboxSpec{Blueprint: agents.Blueprint{PodTemplate: *template.Spec.PodTemplate.DeepCopy()}},
	}
	build := func(name string, uid types.UID) (*corev1.Pod, error) {
		named := spare
		named.Name, named.UID = name, uid
		pod, err := s.BuildFrom(from, &named, namespace, network)
		if err != nil {
			return nil, err
		}
		pod.OwnerReferences, pod.Labels[api.LabelWaiting] = []metav1.OwnerReference{*owner}, "true"
		maps.DeleteFunc(pod.Labels, func(key, _ string) bool { return key == api.LabelNameHash || key == api.LabelSandboxUID })
		delete(pod.Annotations, sleepwire.AnnotationRestore)
		return pod, nil
	}
	sample, err := build("sample", "")
	if err != nil {
		return Shape{}, err
	}
	text, _ := json.Marshal(sample)
	digest := naming.Digest(string(text))
	return Shape{digest, func() *corev1.Pod {
		pod, _ := build(naming.Member(owner.Name), uuid.NewUUID()) // Only the name differs from the sample's.
		pod.Annotations[annotationShape] = digest
		return pod
	}}, nil
}

// TakeOver makes a waiting pod the Sandbox's, and has it ask for a snapshot.
func (s Settings) TakeOver(pod *corev1.Pod, sandbox *agents.Sandbox, snapshot string, now time.Time) {
	pod.OwnerReferences = []metav1.OwnerReference{OwnedBy(sandbox)}
	delete(pod.Labels, api.LabelWaiting)
	s.SyncMetadata(&pod.ObjectMeta, sandbox, pod.Labels[api.LabelFence])
	pod.Annotations[sleepwire.AnnotationRestore] = snapshot
	pod.Annotations[podstate.AnnotationTakenAt] = now.UTC().Format(time.RFC3339Nano)
}
