package sandbox

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// setPublicPreviews tells the routers whether anyone may open the sandbox's previews. If the policy forbids that, the
// condition is absent. A claim that asks anyway, as E2B's SDKs do by default, then costs no write.
func (p *pass) setPublicPreviews(c kubestatus.Conditions) {
	switch {
	case !p.rules.PublicPreviews:
		meta.RemoveStatusCondition(c.List, api.ConditionPublicPreviews)
	case p.asksForPublicPreviews():
		c.Set(api.ConditionPublicPreviews, metav1.ConditionTrue, api.ReasonPreviewsRequested,
			"Anyone who knows a preview's address can open it.")
	default:
		c.Set(api.ConditionPublicPreviews, metav1.ConditionFalse, api.ReasonPreviewsNotRequested,
			"The policy allows public previews. The annotation "+api.AnnotationPublicPreviews+" asks for them.")
	}
}

func (o *observation) asksForPublicPreviews() bool {
	if ownership.Bare(o.sandbox) {
		return o.sandbox.Annotations[api.AnnotationPublicPreviews] == "true"
	}
	return o.claim != nil && o.claim.Annotations[api.AnnotationPublicPreviews] == "true"
}
