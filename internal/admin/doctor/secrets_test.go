package doctor_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/admin/doctor"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func TestEachReasonWhyASecretIsUnusableIsNamed(t *testing.T) {
	const release = "kube-public"
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: default, annotations: {paddock.dev/hosts: %s}}, stringData: {value: %s}}`
	const binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: grant, namespace: default},
  roleRef: {kind: ClusterRole, name: paddock-egress-secrets}, subjects: [{kind: ServiceAccount, name: paddock-egress, namespace: kube-public}]}`
	const policy = `{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: %s, namespace: default},
  spec: {egress: {onRequest: {domains: [{name: A.test, secrets: %s}]}}}}`
	cluster := testenv.Start(t)
	if err := cluster.InstallFromChart(release, "charts/controller/templates/deployment.yaml", "charts/egress/templates/rbac.yaml"); err != nil {
		t.Fatal(err)
	}
	// Each step adds objects, and gives all that the check must then say.
	for _, step := range []struct {
		objects []string
		want    string
	}{
		{
			[]string{fmt.Sprintf(policy, "a", "[{name: good}]"), fmt.Sprintf(secret, "good", "a.test", "the-value")},
			`warning .*egress may not read it. kubectl -n default create rolebinding .* kube-public:paddock-egress`,
		},
		{[]string{fmt.Sprintf(binding, "RoleBinding")}, `ok .*can use the 1 that policies list. `},
		{
			[]string{
				fmt.Sprintf(policy, "b", "[{name: missing}, {name: short}, {name: elsewhere}]"),
				fmt.Sprintf(secret, "short", "a.test", "tiny"), fmt.Sprintf(secret, "elsewhere", "b.test", "the-value"),
			},
			`warning .*missing .*does not exist.*\nwarning .*short .*from 8 to.*\nwarning .*elsewhere .*does not name that host.*`,
		},
		{[]string{fmt.Sprintf(binding, "ClusterRoleBinding")}, `failed Egress may read the Secrets of every namespace.*(\nwarning .*){3}`},
	} {
		for _, text := range step.objects {
			var object unstructured.Unstructured
			if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
				t.Fatal(err)
			}
			if err := cluster.Client.Create(t.Context(), &object); err != nil {
				t.Fatal(err)
			}
		}
		testenv.Eventually(t, func() error { // A new binding takes a moment to count.
			report, err := doctor.Examine(t.Context(), doctor.Options{Kube: cluster.Client, Router: routerconn.Options{Namespace: release}, NoProbe: true})
			var lines []string
			for _, f := range report.Findings {
				if f.Check == "secrets" {
					lines = append(lines, fmt.Sprintf("%s %s %s", f.Status, f.Message, f.Fix))
				}
			}
			if got := strings.Join(lines, "\n"); err == nil && !regexp.MustCompile("^"+step.want+"$").MatchString(got) {
				return fmt.Errorf("doctor says:\n%s\nwant %s", got, step.want)
			}
			return err
		})
	}
}
