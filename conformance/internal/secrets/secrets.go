// Package secrets checks that a sandbox can use a credential and cannot get hold of it.
package secrets

import (
	"crypto/rand"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/egresssecret"
)

// Profile holds the cases of secrets, path rules and identity tokens.
var Profile = suite.Profile{Name: "secrets", Cases: withDefaults(slices.Concat(useCases, trickCases))}

func withDefaults(cases []suite.Case) []suite.Case {
	for i := range cases {
		cases[i].Needs = fixture.NeedsGuest
		cases[i].Fix = "Run paddock doctor, and read egress's log. If --outside-echo has a private authority, name that in egress.upstream.caConfigMap."
	}
	return cases
}

const (
	// elsewhere is a host that the policy lists and no Secret names. Its name can never resolve.
	elsewhere = "elsewhere.invalid"
	// These are the paths of httpbin and its look-alikes.
	echoPath, redirectPath = "/anything", "/redirect-to"
	// These are the names of two Secrets. "key" exists for the whole run, and "changing" only during one case.
	key, changing = "key", "changing"
)

// scene is two sandboxes in one namespace. The holder's claim asked for the secrets, and the neighbour's claim only for
// access to their host.
type scene struct {
	holder, neighbour *sdk.Sandbox
	// spares are the sandboxes that the pool had before the claims.
	spares []string
	value  string
}

var shared = suite.Shared[scene]{
	Name: "the shared sandboxes with a secret",
	Make: func(t *suite.T) scene {
		pool, value := offer(t, 2)
		t.Create(grant(t))
		s := scene{value: value, spares: fixture.AwaitSpares(t, pool, 2)}
		s.holder = claim(t, pool, sdk.Network{Secrets: []string{key, changing}})
		s.neighbour = claim(t, pool, sdk.Network{Allow: []string{echoHost(t)}})
		t.Patch(pool, `{"spec":{"replicas":0}}`)
		await(t, s.holder, bearing(key), hidden(value))
		return s
	},
}

func echoHost(t *suite.T) string {
	if t.Options.Outside.Echo == "" {
		t.NotRun("needs --outside-echo")
	}
	return t.Options.Outside.Echo
}

// offer creates the Secret "key" with a random value, and fills a pool whose policy offers that secret on request.
func offer(t *suite.T, spares int) (pool *extensions.SandboxWarmPool, value string) {
	rules, value := []v1alpha1.SecretRule{{Name: key, Env: "KEY"}, {Name: changing}}, rand.Text()
	domains := []v1alpha1.DomainRule{{Name: elsewhere, Secrets: rules}, {
		Name: echoHost(t), Secrets: rules, Identity: true,
		Paths: []v1alpha1.PathRule{{Name: "read-echo", Methods: []string{"GET"}, Path: echoPath}, {Name: "redirect", Path: redirectPath}},
	}}
	policy := &v1alpha1.SandboxPolicy{ObjectMeta: fixture.Named(t, v1alpha1.DefaultPolicy)}
	policy.Spec.Egress.OnRequest.Domains = domains
	t.Create(policy, newSecret(t, key, value))
	t.Await(policy, "be in force", func() bool { return meta.IsStatusConditionTrue(policy.Status.Conditions, api.ConditionReady) })
	return fixture.Fill(t, fixture.GuestTemplate(t, t.Options.Images.Python), spares), value
}

func newSecret(t *suite.T, name, value string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: fixture.Named(t, name), StringData: map[string]string{egresssecret.ValueKey: value}}
	secret.Annotations = map[string]string{api.AnnotationSecretHosts: echoHost(t)}
	return secret
}

func grant(t *suite.T) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: fixture.Named(t, egresssecret.ReaderRole),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: egresssecret.ReaderRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: t.Cluster.SystemNamespace, Name: egresssecret.ReaderAccount}},
	}
}

func claim(t *suite.T, pool *extensions.SandboxWarmPool, network sdk.Network) *sdk.Sandbox {
	sandbox, err := t.Cluster.SDK.Claim(t.Ctx, sdk.ClaimOptions{Namespace: pool.Namespace, Pool: pool.Name, Network: network})
	t.Must(err, "claim a sandbox")
	fixture.AwaitRoute(t, fixture.To(sandbox))
	return sandbox
}
