package blueprint

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
)

// annotationClaimKeys lists the pod metadata that came from a Sandbox's claim,
// so that a later edit of the claim can take it away again.
const annotationClaimKeys = api.PaddockPrefix + "claim-keys"

type claimKeys struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// MetadataRules says which pod metadata a claim may add.
type MetadataRules struct {
	// LabelDomains are the allowed label prefixes, subdomains included.
	LabelDomains []string
	// AnnotationDomains are the same for annotations. None allows all but closedDomains, as agent-sandbox's clients expect.
	AnnotationDomains []string
}

// closedDomains belong to Kubernetes, to this API, or to well-known webhooks that add containers and volumes to a pod.
var closedDomains = []string{
	"kubernetes.io", "k8s.io", "agents.x-k8s.io",
	"istio.io", "linkerd.io", "kuma.io", "hashicorp.com", "dapr.io", "opentelemetry.io", "datadoghq.com", "banzaicloud.io",
}

func (r MetadataRules) allowsAnnotation(key string) bool {
	if len(r.AnnotationDomains) > 0 && !podspec.InDomain(key, r.AnnotationDomains...) {
		return false
	}
	return !podspec.InDomain(key, closedDomains...) && !podspec.Reserved(key)
}

// Check returns the Problem with adding extra to base, or nil.
func (r MetadataRules) Check(base, extra agents.PodMetadata) error {
	path := field.NewPath("spec", "additionalPodMetadata")
	invalid := metavalidation.ValidateLabels(extra.Labels, path.Child("labels"))
	invalid = append(invalid, apivalidation.ValidateAnnotations(extra.Annotations, path.Child("annotations"))...)
	if len(invalid) > 0 {
		slices.SortFunc(invalid, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
		return kubestatus.Problemf(api.ReasonInvalidMetadata, "%v", invalid[0])
	}
	for _, key := range slices.Sorted(maps.Keys(extra.Labels)) {
		if !podspec.InDomain(key, r.LabelDomains...) || podspec.Reserved(key) {
			return kubestatus.Problemf(api.ReasonInvalidMetadata,
				"A claim may not set the pod label %q. Use a key under: %s.", key, strings.Join(r.LabelDomains, ", "))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(extra.Annotations)) {
		if key != api.AnnotationSafeToEvict && !r.allowsAnnotation(key) {
			return kubestatus.Problemf(api.ReasonInvalidMetadata, "A claim may not set the pod annotation %q. Use a key under: %s.",
				key, cmp.Or(strings.Join(r.AnnotationDomains, ", "), "a domain of your own"))
		}
	}
	if err := contradiction("label", base.Labels, extra.Labels); err != nil {
		return err
	}
	return contradiction("annotation", base.Annotations, extra.Annotations)
}

func contradiction(kind string, base, extra map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		if value, set := base[key]; set && value != extra[key] {
			return kubestatus.Problemf(api.ReasonInvalidMetadata,
				"The template sets the pod %s %q to %q. Remove it from the claim, or give it the same value.", kind, key, value)
		}
	}
	return nil
}

// SetMetadata gives a Sandbox's pod the metadata of base plus extra.
func SetMetadata(sandbox *agents.Sandbox, base, extra agents.PodMetadata) {
	var added claimKeys
	metadata := &sandbox.Spec.PodTemplate.Metadata
	metadata.Labels, added.Labels = merge(base.Labels, extra.Labels)
	metadata.Annotations, added.Annotations = merge(base.Annotations, extra.Annotations)
	if len(added.Labels)+len(added.Annotations) == 0 {
		delete(sandbox.Annotations, annotationClaimKeys)
		return
	}
	text, _ := json.Marshal(added)
	metav1.SetMetaDataAnnotation(&sandbox.ObjectMeta, annotationClaimKeys, string(text))
}

// BaseMetadata returns a Sandbox's pod metadata without what its claim added.
func BaseMetadata(sandbox *agents.Sandbox) agents.PodMetadata {
	var added claimKeys
	_ = json.Unmarshal([]byte(sandbox.Annotations[annotationClaimKeys]), &added) // absent means nothing was added
	base := *sandbox.Spec.PodTemplate.Metadata.DeepCopy()
	for _, key := range added.Labels {
		delete(base.Labels, key)
	}
	for _, key := range added.Annotations {
		delete(base.Annotations, key)
	}
	return base
}

func merge(base, extra map[string]string) (merged map[string]string, added []string) {
	if len(base)+len(extra) == 0 {
		return nil, nil
	}
	merged = make(map[string]string, len(base)+len(extra))
	maps.Copy(merged, base)
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		if _, set := base[key]; !set {
			added = append(added, key)
		}
		merged[key] = extra[key]
	}
	return merged, added
}
