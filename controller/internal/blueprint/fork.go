package blueprint

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// ForkSource returns what forks of a Sandbox are made from.
func ForkSource(sandbox *agents.Sandbox) *v1alpha1.ForkSource {
	source := &v1alpha1.ForkSource{
		Claimed: ownership.Claim(sandbox) != nil, Annotations: map[string]string{},
		PodTemplate: agents.PodTemplate{Spec: sandbox.Spec.PodTemplate.Spec, Metadata: BaseMetadata(sandbox)},
	}
	for _, key := range []string{
		api.AnnotationTemplate, api.AnnotationPolicy, api.AnnotationBoundPolicy, api.AnnotationGuest, api.AnnotationNetwork,
	} {
		if value, set := sandbox.Annotations[key]; set {
			source.Annotations[key] = value
		}
	}
	return source
}

// Fork returns a new Sandbox for a claim that starts from a snapshot, or the Problem with what the claim asks for.
func Fork(snapshot *v1alpha1.SandboxSnapshot, claim *extensions.SandboxClaim, rules MetadataRules) (*agents.Sandbox, error) {
	if len(claim.Spec.Env)+len(claim.Spec.VolumeClaimTemplates) > 0 || claim.Annotations[api.AnnotationVolumes] != "" {
		return nil, kubestatus.Problemf(api.ReasonInvalidConfiguration,
			"A fork has the environment and the volumes of its snapshot. Remove env, volumeClaimTemplates and any volumes to mount.")
	}
	source := snapshot.Status.Origin.Fork
	if err := rules.Check(source.PodTemplate.Metadata, claim.Spec.AdditionalPodMetadata); err != nil {
		return nil, err
	}
	sandbox := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{
		Namespace: claim.Namespace, Name: claim.Name,
		Labels: map[string]string{
			api.LabelTemplateHash: naming.Hash(source.Annotations[api.AnnotationTemplate]),
			api.LabelLaunchType:   api.LaunchCold,
		},
		Annotations: map[string]string{api.AnnotationPodName: claim.Name, api.AnnotationSnapshot: snapshot.Name},
	}}
	maps.Copy(sandbox.Annotations, source.Annotations)
	sandbox.Annotations[api.AnnotationForkedFrom] = snapshot.Spec.SandboxName
	sandbox.Labels[api.LabelForkedFromUID] = string(snapshot.Status.Origin.SandboxUID)
	sandbox.Spec.PodTemplate = source.PodTemplate
	labelVolumeUser(sandbox)
	handOver(sandbox, source.PodTemplate.Metadata, claim)
	return sandbox, nil
}
