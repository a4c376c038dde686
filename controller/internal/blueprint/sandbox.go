// Package blueprint makes Sandboxes from templates and adds what a claim asks for.
package blueprint

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
)

// annotationRevision records which state of its template a Sandbox was made from.
const annotationRevision = api.PaddockPrefix + "template-revision"

// Spare returns a new member for a pool.
func Spare(template *extensions.SandboxTemplate, pool *extensions.SandboxWarmPool) *agents.Sandbox {
	// Choose the name here instead of in the API server, so that the Sandbox can be looked up if the response is lost.
	sandbox := fromTemplate(template, naming.Member(pool.Name))
	sandbox.GenerateName = pool.Name + "-"
	sandbox.Labels[api.LabelPoolHash] = naming.Hash(pool.Name)
	sandbox.Labels[api.LabelLaunchType] = api.LaunchWarm
	sandbox.Labels[api.LabelCreatedBy] = "controller"
	owner := metav1.NewControllerRef(pool, extensions.GroupVersion.WithKind("SandboxWarmPool"))
	// Removing a blocking owner reference makes the garbage collector read the owner, which would add a request to
	// every claim.
	owner.BlockOwnerDeletion = nil
	sandbox.OwnerReferences = []metav1.OwnerReference{*owner}
	return sandbox
}

func fromTemplate(template *extensions.SandboxTemplate, name string) *agents.Sandbox {
	sandbox := &agents.Sandbox{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: template.Namespace,
			Name:      name,
			Labels:    map[string]string{api.LabelTemplateHash: naming.Hash(template.Name)},
			Annotations: map[string]string{
				api.AnnotationTemplate: template.Name,
				api.AnnotationPodName:  name,
				annotationRevision:     Revision(template),
			},
		},
		Spec: agents.SandboxSpec{Blueprint: *template.Spec.Blueprint.DeepCopy()},
	}
	if guest, set := template.Annotations[api.AnnotationGuest]; set {
		sandbox.Annotations[api.AnnotationGuest] = guest
	}
	return sandbox
}

// Revision returns a digest of the parts of a template that cannot be changed on a running pod.
func Revision(template *extensions.SandboxTemplate) string {
	fixed := template.Spec.Blueprint
	fixed.PodTemplate.Metadata = agents.PodMetadata{}
	text, _ := json.Marshal(struct {
		Name, Guest string
		OwnNetwork  bool
		Blueprint   agents.Blueprint
	}{
		template.Name, template.Annotations[api.AnnotationGuest],
		template.Spec.NetworkPolicy != nil || template.Spec.NetworkPolicyManagement == extensions.Unmanaged, fixed,
	})
	return naming.Digest(string(text))
}

// Outdated reports whether a pool must not hand out a member, given its template's revision.
func Outdated(member *agents.Sandbox, pool *extensions.SandboxWarmPool, revision string) bool {
	// A member with no revision was started by another controller, without our isolation.
	made := member.Annotations[annotationRevision]
	return made == "" || (made != revision && Recreates(pool))
}

// Recreates reports whether a pool replaces its members when its template changes.
func Recreates(pool *extensions.SandboxWarmPool) bool {
	return pool.Spec.UpdateStrategy != nil && pool.Spec.UpdateStrategy.Type == extensions.UpdateRecreate
}

// MadeAt reports whether a Sandbox was made from the given revision of its template.
func MadeAt(sandbox *agents.Sandbox, revision string) bool {
	return sandbox.Annotations[annotationRevision] == revision
}
