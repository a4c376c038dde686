package doctor

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func (e *exam) checkAdmission(ctx context.Context) (string, error) {
	template := e.probeTemplate(e.Router.Namespace, probeName, "")
	if err := e.Kube.Create(ctx, template.DeepCopy(), client.DryRunAll); err != nil {
		return "", err
	}
	template.Spec.PodTemplate.Spec.HostNetwork = true
	switch err := e.Kube.Create(ctx, template, client.DryRunAll); {
	case err == nil:
		e.add(Failed, "Admission accepts a template with hostNetwork, so Paddock's rules are not in force. Others could pass their pods and policies off as Paddock's.",
			"Set isolation.enabled=true and isolation.admission=true.")
	case !strings.Contains(err.Error(), "denied"):
		return "", err
	}
	return "An unsafe template is refused.", nil
}

// checkAccess checks that a service account with no role bindings of its own cannot use sandboxes cluster-wide.
func (e *exam) checkAccess(ctx context.Context) (string, error) {
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "create", Group: agents.GroupVersion.Group, Resource: "sandboxes", Subresource: "proxy"},
		{Verb: "create", Group: extensions.GroupVersion.Group, Resource: "sandboxclaims"},
	} {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:paddock-doctor:stranger", Groups: []string{"system:authenticated", "system:serviceaccounts"}, ResourceAttributes: &right,
		}}
		if err := e.Kube.Create(ctx, review); err != nil {
			return "", err
		}
		if review.Status.Allowed {
			e.add(Failed, "Any service account may use the sandboxes of every namespace. "+review.Status.Reason,
				"Delete that binding, and bind agent-sandbox-router-client in each namespace to those who need it.")
			break
		}
	}
	return "A stranger has no right to every namespace's sandboxes.", nil
}

func (e *exam) checkRouter(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	transport, err := routerconn.New(e.Config, e.Router)
	if err != nil {
		return "", err
	}
	defer transport.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, routerconn.BaseURL+"/", nil)
	if err != nil {
		return "", err
	}
	request.Header.Set(routerwire.HeaderNamespace, e.probeNamespace)
	request.Header.Set(routerwire.HeaderID, e.probes[0].sandbox.Name())
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
	case http.StatusOK:
		e.add(Failed, "The router let a caller with no credentials into a sandbox of a new namespace.",
			"Find what labels new namespaces with paddock.dev/router-*, or what adds credentials in front of the router, and stop it.")
	default:
		return "", fmt.Errorf("the router's address answered %s, which is no refusal", response.Status)
	}
	return "A caller with no credentials gets " + response.Status + ".", nil
}

func nameOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }
