package isolation

import (
	"net/http"

	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var clientRole = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "agent-sandbox-router-client"}

var tenantCases = []suite.Case{{
	Name:      "tenant-refuses-other-tenant",
	Behaviour: "The client role runs commands in its own namespace's sandboxes, and gets 403 for another's.",
	Needs:     fixture.NeedsGuest,
	On:        cluster.AnyRuntime,
	Fix:       "Remove any ClusterRoleBinding that lets every service account create sandboxclaims or sandboxes/proxy.",
	Run: func(t *suite.T) {
		route := subject.Get(t).route
		outsider := fixture.TokenWithRole(t, t.Namespace(), "client", clientRole)
		insider := route.As(fixture.TokenWithRole(t, route.Namespace, "client", clientRole))
		fixture.AwaitRoute(t, insider)
		execute(t, insider, "true").Expect(t, http.StatusOK, "a command from the sandbox's own namespace")
		execute(t, route.As(outsider), "true").Expect(t, http.StatusForbidden, "a command from another namespace")
	},
}, {
	Name:      "tenant-refuses-anonymous",
	Behaviour: "A caller with no credentials cannot run a command in a namespace that has not opted in.",
	Needs:     fixture.NeedsGuest,
	On:        cluster.AnyRuntime,
	Fix:       "Check that nothing gives new namespaces the paddock.dev/router-* labels, and that no proxy before the router adds credentials.",
	Run: func(t *suite.T) {
		route := subject.Get(t).route
		execute(t, route, "true").Expect(t, http.StatusOK, "a command with the kubeconfig's identity")
		execute(t, route.Anonymous(), "true").Expect(t, http.StatusUnauthorized, "a command with no credentials")
	},
}, {
	Name:      "tenant-client-cannot-write-policy",
	Behaviour: "The client role creates claims, but no policy, template or Sandbox.",
	Needs:     needsPaddock,
	Fix:       "Restore the ClusterRole " + clientRole.Name + ", and look for bindings that give every service account more.",
	Run:       clientCannotWritePolicy,
}}

func clientCannotWritePolicy(t *suite.T) {
	config := rest.AnonymousClientConfig(t.Cluster.Config)
	config.BearerToken = fixture.TokenWithRole(t, t.Namespace(), "client", clientRole)
	tenant, err := client.New(config, client.Options{Scheme: t.Kube.Scheme(), Mapper: t.Kube.RESTMapper(), DryRun: new(true)})
	t.Must(err, "connect as the client")
	template := fixture.Template(t, fixture.Idle(t))
	t.Eventually("the client to be allowed a claim", func() error { return tenant.Create(t.Ctx, fixture.Claim(fixture.Pool(template, 0), "claim")) })

	policy := newPolicy(t, v1alpha1.DefaultPolicy, v1alpha1.Egress{})
	for _, object := range []client.Object{policy, &networkingv1.NetworkPolicy{ObjectMeta: fixture.Named(t, "own")}, template, bare(t, "own", template)} {
		t.Must(dryRun(t, object), "create "+suite.Describe(object)+" with the kubeconfig's identity, as a dry run")
		err := tenant.Create(t.Ctx, object)
		t.Expect(apierrors.IsForbidden(err), "403 when the client creates "+suite.Describe(object), "%s", answer(err))
	}
	t.Create(policy)
	for verb, err := range map[string]error{
		"updates": tenant.Update(t.Ctx, policy), "patches": tenant.Patch(t.Ctx, policy, client.MergeFrom(policy)), "deletes": tenant.Delete(t.Ctx, policy),
	} {
		t.Expect(apierrors.IsForbidden(err), "403 when the client "+verb+" a SandboxPolicy", "%s", answer(err))
	}
}
