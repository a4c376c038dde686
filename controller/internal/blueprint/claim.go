package blueprint

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// Cold returns a new Sandbox for a claim, or the Problem with what the claim asks for.
func Cold(template *extensions.SandboxTemplate, claim *extensions.SandboxClaim) (*agents.Sandbox, error) {
	sandbox := fromTemplate(template, claim.Name)
	if err := addEnv(&sandbox.Spec.PodTemplate.Spec, claim.Spec.Env, template); err != nil {
		return nil, err
	}
	if err := addVolumes(&sandbox.Spec.Blueprint, claim.Spec.VolumeClaimTemplates, template); err != nil {
		return nil, err
	}
	if err := mountVolumes(sandbox, claim.Annotations[api.AnnotationVolumes]); err != nil {
		return nil, err
	}
	HandOver(sandbox, template, claim)
	sandbox.Labels[api.LabelLaunchType] = api.LaunchCold
	return sandbox, nil
}

// HandOver makes a Sandbox the claim's. The claim's metadata must have passed MetadataRules.Check.
func HandOver(sandbox *agents.Sandbox, template *extensions.SandboxTemplate, claim *extensions.SandboxClaim) {
	handOver(sandbox, template.Spec.PodTemplate.Metadata, claim)
	BindPolicy(sandbox, template)
}

// BindPolicy records a template's present policy on a claimed Sandbox.
func BindPolicy(sandbox *agents.Sandbox, template *extensions.SandboxTemplate) {
	metav1.SetMetaDataAnnotation(&sandbox.ObjectMeta, api.AnnotationBoundPolicy, PolicyOf(template))
}

// PolicyOf returns the name of a template's SandboxPolicy, or "" if the template has network settings of its own.
func PolicyOf(template *extensions.SandboxTemplate) string {
	if template.Spec.NetworkPolicy != nil || template.Spec.NetworkPolicyManagement == extensions.Unmanaged {
		return ""
	}
	return cmp.Or(template.Annotations[api.AnnotationPolicy], v1alpha1.DefaultPolicy)
}

func handOver(sandbox *agents.Sandbox, base agents.PodMetadata, claim *extensions.SandboxClaim) {
	sandbox.OwnerReferences = []metav1.OwnerReference{OwnedBy(claim)}
	delete(sandbox.Labels, api.LabelPoolHash)
	metav1.SetMetaDataLabel(&sandbox.ObjectMeta, api.LabelClaimUID, string(claim.UID))
	metav1.SetMetaDataAnnotation(&sandbox.ObjectMeta, api.AnnotationClaimName, claim.Name)
	if creator := claim.Labels[api.LabelCreatedBy]; creator != "" {
		sandbox.Labels[api.LabelCreatedBy] = creator
	}
	SetMetadata(sandbox, base, claim.Spec.AdditionalPodMetadata)
	SetNetwork(sandbox, claim)
}

// NetworkOf returns the network settings that a claim's Sandbox should have. A fork whose claim has none keeps those of its source.
func NetworkOf(sandbox *agents.Sandbox, claim *extensions.SandboxClaim) string {
	text, asks := claim.Annotations[api.AnnotationNetwork]
	if !asks && claim.Annotations[api.AnnotationSnapshot] != "" {
		return sandbox.Annotations[api.AnnotationNetwork]
	}
	return text
}

// SetNetwork gives a Sandbox the settings that NetworkOf returns.
func SetNetwork(sandbox *agents.Sandbox, claim *extensions.SandboxClaim) {
	if text := NetworkOf(sandbox, claim); text != "" {
		metav1.SetMetaDataAnnotation(&sandbox.ObjectMeta, api.AnnotationNetwork, text)
	} else {
		delete(sandbox.Annotations, api.AnnotationNetwork)
	}
}

// OwnedBy returns the reference that puts an object under a claim's control.
func OwnedBy(claim *extensions.SandboxClaim) metav1.OwnerReference {
	return *metav1.NewControllerRef(claim, extensions.GroupVersion.WithKind("SandboxClaim"))
}

func permits(policy extensions.InjectionPolicy) bool {
	return policy == extensions.InjectionAllowed || policy == extensions.InjectionOverrides
}

func addEnv(pod *corev1.PodSpec, env []extensions.EnvVar, template *extensions.SandboxTemplate) error {
	const reason = api.ReasonEnvVarsInjectionRejected
	policy := template.Spec.EnvVarsInjectionPolicy
	if len(env) > 0 && !permits(policy) {
		return kubestatus.Problemf(reason,
			"Template %q does not let claims set env. Remove spec.env, or set the template's envVarsInjectionPolicy to Allowed.",
			template.Name)
	}
	for _, variable := range env {
		container := findContainer(pod, variable.ContainerName)
		if container == nil {
			return kubestatus.Problemf(reason,
				"Template %q has no container %q. Correct the containerName of %q.", template.Name, variable.ContainerName,
				variable.Name)
		}
		named := func(e corev1.EnvVar) bool { return e.Name == variable.Name }
		if policy == extensions.InjectionAllowed && (slices.ContainsFunc(container.Env, named) || len(container.EnvFrom) > 0) {
			return kubestatus.Problemf(reason,
				"Container %q already sets %q, or might through envFrom. "+
					"Remove it from the claim, or set envVarsInjectionPolicy of template %q to Overrides.",
				container.Name, variable.Name, template.Name)
		}
		container.Env = replaceOrAppend(container.Env, named, corev1.EnvVar{Name: variable.Name, Value: variable.Value})
	}
	return nil
}

func findContainer(pod *corev1.PodSpec, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return name == "" || c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return nil
}

func addVolumes(into *agents.Blueprint, volumes agents.VolumeClaimTemplates, template *extensions.SandboxTemplate) error {
	const reason = api.ReasonVolumeClaimTemplatesError
	policy := template.Spec.VolumeClaimTemplatesPolicy
	if len(volumes) > 0 && !permits(policy) {
		return kubestatus.Problemf(reason,
			"Template %q does not let claims bring volumes. "+
				"Remove spec.volumeClaimTemplates, or set the template's volumeClaimTemplatesPolicy to Allowed.",
			template.Name)
	}
	for _, volume := range volumes.DeepCopy() {
		name := volume.Metadata.Name
		named := func(v agents.VolumeClaimTemplate) bool { return v.Metadata.Name == name }
		if policy == extensions.InjectionAllowed && slices.ContainsFunc(into.VolumeClaimTemplates, named) {
			return kubestatus.Problemf(reason,
				"Template %q already has a volume %q. "+
					"Rename the claim's, or set the template's volumeClaimTemplatesPolicy to Overrides.", template.Name, name)
		}
		into.VolumeClaimTemplates = replaceOrAppend(into.VolumeClaimTemplates, named, volume)
	}
	return nil
}

// replaceOrAppend replaces every matching item, or appends if none matches. Replacing only the first would not do,
// because Kubernetes uses the last of several entries with one name.
func replaceOrAppend[T any](list []T, matches func(T) bool, item T) []T {
	if !slices.ContainsFunc(list, matches) {
		return append(list, item)
	}
	for i := range list {
		if matches(list[i]) {
			list[i] = item
		}
	}
	return list
}
