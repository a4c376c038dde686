package cli_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresssecret"
)

// readyPolicy makes the default policy. No controller runs here, so its status answers the next edits in advance.
func readyPolicy(t *testing.T, namespace string, offered ...v1alpha1.DomainRule) *v1alpha1.SandboxPolicy {
	policy := &v1alpha1.SandboxPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.DefaultPolicy}}
	policy.Spec.Egress.OnRequest.Domains = offered
	check(t, cluster.Client.Create(t.Context(), policy))
	policy.Status.Conditions = []metav1.Condition{{
		Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: "Test", ObservedGeneration: 100, LastTransitionTime: metav1.Now(),
	}}
	check(t, cluster.Client.Status().Update(t.Context(), policy))
	return policy
}

func expectStored(t *testing.T, namespace, name, want string) {
	t.Helper()
	var object corev1.Secret
	check(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &object))
	if parsed := must(egresssecret.Parse(&object)); fmt.Sprint(parsed.Value, parsed.Hosts) != want {
		t.Errorf("egress would read %+v, want %s", parsed, want)
	}
}

func TestASecretIsStoredOfferedReplacedAndDeleted(t *testing.T) {
	stand := start(t)
	readyPolicy(t, stand.Namespace)
	const list = "paddock secret list | awk '{print $1, $2, $3, $4, $5}'"
	const heading = "NAME HOSTS VARIABLE GIVEN-BY OFFERED-BY\n"
	expect(t, stand, "echo first-value | paddock secret create llm --host a.test,b.test:8443 --env LLM_KEY && "+list,
		0, heading+"llm a.test,b.test:8443 LLM_KEY - default\n", "egress may now read")
	expectStored(t, stand.Namespace, "llm", "first-value[a.test b.test:8443]")
	check(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: stand.Namespace, Name: egresssecret.ReaderRole}, &rbacv1.RoleBinding{}))

	// Notepad writes a byte order mark, and ends a line with two bytes.
	expect(t, stand, `printf '\357\273\277second-value\r\n' >key.txt; paddock secret create llm --replace --from-file key.txt`, 0, "", "no policy was changed")
	expectStored(t, stand.Namespace, "llm", "second-value[a.test b.test:8443]")
	expect(t, stand, "echo third-value | paddock secret create git --host a.test --all-sandboxes && paddock secret delete llm && "+list+
		"; paddock secret list -o json | grep -c value || true", 0, heading+"git a.test - default -\n0\n", "llm is deleted")
}

func TestStoringASecretKeepsItsEntrysPathRules(t *testing.T) {
	stand := start(t)
	policy := readyPolicy(t, stand.Namespace, v1alpha1.DomainRule{
		Name: "a.test", Secrets: []v1alpha1.SecretRule{{Name: "git"}}, Paths: []v1alpha1.PathRule{{Name: "read", Path: "/repo"}},
	})
	expect(t, stand, "echo the-value | paddock secret create git --host A.test --env GIT_TOKEN", 0, "", "is stored")
	check(t, cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(policy), policy))
	if offered := policy.Spec.Egress.OnRequest.Domains; len(offered) != 1 || len(offered[0].Paths) != 1 || offered[0].Secrets[0].Env != "GIT_TOKEN" {
		t.Errorf("the policy offers %+v", offered)
	}
}

func TestBadSecretsAreRefusedWithTheFix(t *testing.T) {
	stand := start(t)
	check(t, cluster.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: stand.Namespace, Name: "database"}}))
	const create = "echo the-value | paddock secret create "
	for script, want := range map[string]string{
		create + "a":                                            "--host api.example.com",
		create + "Key --host a.test":                            "lower-case",
		create + "a --host https://a.test":                      "must be a name",
		create + "a --host 198.51.100.1":                        "must be a name",
		create + "a --host a.test --env KEY=the-value":          "name of a variable alone",
		create + "a --host a.test --header 'X-Key: x'":          "not the name of a header",
		create + "a --host a.test --from-file missing":          "--from-file",
		create + "a --replace":                                  "paddock secret list",
		create + "database --host a.test":                       "--replace",
		create + "database --host a.test --replace":             "may be something else's",
		"paddock secret delete database":                        "may be something else's",
		"echo short | paddock secret create a --host a.test":    "from 8 to 8192 bytes",
		"seq 1000 1002 | paddock secret create a --host a.test": "one line of UTF-8",
	} {
		expect(t, stand, script, 125, "", want)
	}
	expect(t, stand, "paddock secret list", 0, "", "no secrets")
}
