package router

import (
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/router/internal/scoped"
)

var (
	ctx = context.Background()

	// The tests share one API server, started by the first that needs it.
	launch       sync.Once
	cluster      *testenv.Cluster
	routerConfig *rest.Config
)

func TestMain(m *testing.M) {
	m.Run()
	if cluster != nil {
		cluster.Stop()
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needCluster(t testing.TB) {
	launch.Do(func() {
		var err error
		cluster, err = testenv.Launch()
		check(t, err)
		routerConfig = documentedAccount(t)
	})
	if routerConfig == nil {
		t.Fatal("the API server did not start")
	}
}

func manual(t testing.TB) string {
	text, err := os.ReadFile("../docs/router.md")
	check(t, err)
	return string(text)
}

// documentedAccount has the permissions that the manual lists, and no others. The chart's admission policy applies to it.
func documentedAccount(t testing.TB) *rest.Config {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "router"}}
	for _, row := range regexp.MustCompile("(?m)^\\| Cluster \\| (?:core|`(.+?)`) \\| `(.+?)` \\| (.+?) \\|").FindAllStringSubmatch(manual(t), -1) {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: row[1:2], Resources: row[2:3], Verbs: strings.Split(row[3], ", ")})
	}
	for _, row := range regexp.MustCompile("(?m)^\\| Its own namespace \\| core \\| (\\w+) `(.+?)` \\| (.+?) \\|").FindAllStringSubmatch(manual(t), -1) {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{
			APIGroups: []string{""}, Resources: []string{strings.ToLower(row[1]) + "s"}, ResourceNames: row[2:3], Verbs: strings.Split(row[3], ", "),
		})
	}
	release := cluster.Namespace(t)
	check(t, cluster.InstallFromChart(release, "charts/router/templates/admission.yaml"))
	account := tenant{t, release}.account("paddock-router")
	subjects := []rbacv1.Subject{{Kind: "User", Name: account.user}}
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: keySecret().Namespace}},
		keySecret(),
		role,
		&rbacv1.ClusterRoleBinding{ObjectMeta: role.ObjectMeta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "router"}},
		&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "router"}, Subjects: subjects,
			RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "extension-apiserver-authentication-reader"},
		},
	} {
		check(t, cluster.Client.Create(ctx, object))
	}
	check(t, cluster.InstallFromChart(keySecret().Namespace, "charts/router/templates/authority.yaml"))
	config := rest.AnonymousClientConfig(cluster.Config)
	config.BearerToken = account.token
	return config
}

// keySecret is empty, as the chart makes it.
func keySecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "agent-sandbox-system", Name: scoped.SecretName}}
}

// tenant is a namespace of one test's own.
type tenant struct {
	t    testing.TB
	name string
}

func newTenant(t testing.TB, optIns ...string) tenant {
	needCluster(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-", Labels: map[string]string{}}}
	for _, label := range optIns {
		namespace.Labels[label] = "true"
	}
	check(t, cluster.Client.Create(ctx, namespace))
	return tenant{t, namespace.Name}
}

func (n tenant) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.name, Name: name}
}

type account struct{ user, token string }

func (n tenant) account(name string, rules ...rbacv1.PolicyRule) account {
	object, request := &corev1.ServiceAccount{ObjectMeta: n.meta(name)}, &authenticationv1.TokenRequest{}
	check(n.t, cluster.Client.Create(ctx, object))
	check(n.t, cluster.Client.SubResource("token").Create(ctx, object, request))
	a := account{"system:serviceaccount:" + n.name + ":" + name, request.Status.Token}
	for _, rule := range rules {
		n.grant(a.user, rule)
	}
	return a
}

var claimRule = rbacv1.PolicyRule{APIGroups: []string{"extensions.agents.x-k8s.io"}, Resources: []string{"sandboxclaims"}, Verbs: []string{"create"}}

func proxyRule(names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"agents.x-k8s.io"}, Resources: []string{"sandboxes/proxy"}, Verbs: []string{"create"}, ResourceNames: names}
}

// grant returns once the API server's authoriser has seen the rule.
func (n tenant) grant(user string, rule rbacv1.PolicyRule) {
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: n.name, GenerateName: "role-"}, Rules: []rbacv1.PolicyRule{rule}}
	check(n.t, cluster.Client.Create(ctx, role))
	check(n.t, cluster.Client.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: n.meta(role.Name), Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
		RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
	}))
	action := &authorizationv1.ResourceAttributes{Namespace: n.name, Verb: "create", Group: rule.APIGroups[0], Name: strings.Join(rule.ResourceNames, "")}
	action.Resource, action.Subresource, _ = strings.Cut(rule.Resources[0], "/")
	testenv.Eventually(n.t, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: action}}
		if err := cluster.Client.Create(ctx, review); err != nil || review.Status.Allowed {
			return err
		}
		return os.ErrPermission
	})
}
