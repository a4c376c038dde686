package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func TestTenantsInTheCluster(t *testing.T) {
	stand := start(t)
	for _, step := range []struct {
		script           string
		code             int
		stdout, inStderr string
	}{
		{"paddock tenant list -o json", 0, "[]\n", ""},
		{"paddock tenant create red --cpu 2 --pods 7 --service ai/litellm", 0, "Created tenant red, in the namespace agent-red.\n", ""},
		{"paddock tenant list | tr -s ' '", 0, "NAME NAMESPACE STATUS CPU MEMORY PODS\nred agent-red Active 0/2 0/512Mi 0/7\n", ""},
		{"paddock tenant create red", 125, "", "agent-red exists"},
		{"paddock tenant create Red", 125, "", "lower-case"},
		{"paddock tenant create ../x", 125, "", "cannot name a tenant"},
		{"paddock tenant create sandbox", 125, "", "Paddock's own"},
		{"paddock tenant create blue --memory 2GB", 125, "", "/quota/memory"},
		{"paddock tenant create blue --pods 0", 125, "", "/quota/pods"},
		{"paddock tenant create blue --service litellm", 125, "", "NAMESPACE/NAME"},
		{"paddock tenant create blue --gitops ''", 125, "", "Git checkout"},
		{"printf 'dns: true\\ndns: false' >v; paddock tenant create blue -f v", 125, "", "already defined"},
		{"printf 'dns: true\\n---\\ndns: false' >v; paddock tenant create blue -f v", 125, "", "several YAML documents"},
		{"touch v; paddock tenant create blue -f v", 125, "", "holds no values"},
		{"echo 'name: green' >v; paddock tenant create blue -f v", 125, "", "are for the tenant"},
		// Only the API server knows that this is no label.
		{"echo 'services: [{name: a, namespace: b, ports: [1], podLabels: {\"!\": x}}]' >v; paddock tenant create blue -f v", 125, "", "removed again"},
		{"paddock tenant list | grep -c 'blue.*Terminating'", 0, "1\n", ""},
		{"paddock tenant delete sandbox-system", 125, "", "there is no tenant"},
		{"paddock tenant remove red", 125, "", "unknown command"},
	} {
		expect(t, stand, step.script, step.code, step.stdout, step.inStderr)
	}
}

func TestTenantUpdateChangesOnlyWhatItIsGiven(t *testing.T) {
	stand := start(t)
	expect(t, stand, `echo '{domains: [a.test], resolvers: [192.0.2.53], services: [{name: own, namespace: ai, ports: [4000], podLabels: {a: b}}]}' >v
		paddock tenant create grey -f v --cpu 2 --service ai/litellm >/dev/null`, 0, "", "")
	var policy v1alpha1.SandboxPolicy
	var fence networkingv1.NetworkPolicy
	var limits corev1.LimitRange
	read := func() string {
		for name, object := range map[string]client.Object{"default": &policy, "tenant-allow": &fence, "tenant": &limits} {
			check(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: "agent-grey", Name: name}, object))
		}
		var domains []string
		for _, domain := range policy.Spec.Egress.Domains {
			domains = append(domains, fmt.Sprintf("{%s %v}", domain.Name, domain.Ports))
		}
		return fmt.Sprintf("%v %v %s, %d rules, %s", domains, policy.Spec.Egress.Services, policy.Spec.IdleTimeout,
			len(fence.Spec.Egress), limits.Spec.Limits[0].Max.Memory())
	}
	read()
	policy.Spec.IdleTimeout = "5m"
	policy.Spec.Egress.Domains = append(policy.Spec.Egress.Domains, v1alpha1.DomainRule{Name: "b.test", Ports: []v1alpha1.Port{22}})
	policy.Spec.Egress.Services = append(policy.Spec.Egress.Services, v1alpha1.ServiceRule{Name: "git", Namespace: "ai"})
	check(t, cluster.Client.Update(t.Context(), &policy))

	const update = "paddock tenant update grey "
	const opened = "[{a.test []} {b.test [22]}] [{own ai [4000]} {litellm ai [4000]} {git ai []} {valkey ai [6379]}] 5m, 5 rules, 1Gi"
	const closed = "[{b.test [22]} {c.test []}] [{git ai []} {litellm ai [4000]}] 5m, 2 rules, 1Gi"
	for _, step := range []struct {
		script                  string
		code                    int
		stdout, inStderr, state string
	}{
		{update + "--memory 1Gi --service ai/valkey", 0,
			"Updated tenant grey: NetworkPolicy tenant-allow, ResourceQuota tenant, LimitRange tenant, SandboxPolicy default.\n", "", opened},
		{"paddock tenant list | grep grey | tr -s ' '", 0, "grey agent-grey Active 0/2 0/1Gi 0/10\n", "", opened},
		{update + "--memory 1Gi --cpu 2 --service ai/litellm", 0, "Tenant grey already has those values.\n", "", opened},
		{update, 125, "", "say what to change", opened},
		{update + "--memory 2GB", 125, "", "/quota/memory", opened},
		{"paddock tenant update none --cpu 1", 125, "", "there is no tenant", opened},
		// Only the API server refuses this domain, and the quota comes first.
		{"printf 'domains: [a%070d.test]' 0 >v; " + update + "--memory 2Gi -f v", 125, "", "so nothing was", opened},
		{"echo '{dns: false, domains: [c.test], services: []}' >v; " + update + "-f v >/dev/null; " + update + "--service ai/litellm >/dev/null", 0, "", "", closed},
		{"echo 'starter: {image: node:24}' >v; " + update + "-f v", 0, "Updated tenant grey: SandboxTemplate python-sandbox-template.\n", "", closed},
		{"for image in a b '\"\"'; do echo \"templates: {base: {image: $image}}\" >v; " + update + "-f v; done", 0,
			"Updated tenant grey: SandboxTemplate base, SandboxWarmPool base.\nUpdated tenant grey: SandboxTemplate base.\n" +
				"Updated tenant grey: SandboxWarmPool base, SandboxTemplate base.\n", "", closed},
		{"for on in false true; do echo \"starter: {enabled: $on}\" >v; " + update + "-f v; done | grep -c 'SandboxWarmPool'", 0, "2\n", "", closed},
	} {
		expect(t, stand, step.script, step.code, step.stdout, step.inStderr)
		if got := read(); got != step.state {
			t.Fatalf("after %s: %s", step.script, got)
		}
	}
}

func TestTenantUpdateDoesNotPassOverAnEditedRule(t *testing.T) {
	stand := start(t)
	expect(t, stand, "echo 'dns: true' >v; paddock tenant create dun -f v >/dev/null", 0, "", "")
	var fence networkingv1.NetworkPolicy
	check(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: "agent-dun", Name: "tenant-allow"}, &fence))
	for i, rule := range fence.Spec.Egress {
		if len(rule.Ports) > 0 && rule.Ports[0].Port.IntVal == 53 {
			fence.Spec.Egress[i].To[0].PodSelector.MatchLabels = map[string]string{"k8s-app": "own-dns"}
		}
	}
	check(t, cluster.Client.Update(t.Context(), &fence))
	expect(t, stand, "echo 'dns: false' >v; paddock tenant update dun -f v", 125, "", "has been edited")
}

func TestTenantUpdateReturnsValuesToTheirDefaults(t *testing.T) {
	stand := start(t)
	expect(t, stand, `echo '{quota: {sleepWhenFull: false}, starter: {maxReplicas: 9}}' >v
		paddock tenant create roan --allow-root --storage 50Gi -f v >/dev/null
		echo 'templates: {base: {image: a}}' >v; paddock tenant update roan -f v >/dev/null`, 0, "", "")
	var base extensions.SandboxTemplate
	check(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: "agent-roan", Name: "base"}, &base))
	if *base.Spec.PodTemplate.Spec.Containers[0].SecurityContext.AllowPrivilegeEscalation {
		t.Error("--allow-root gave a template sudo")
	}
	for values, changed := range map[string]string{
		"allowRoot: false":             "Namespace agent-roan",
		"quota: {storage: 10Gi}":       "ResourceQuota tenant",
		"quota: {sleepWhenFull: true}": "SandboxPolicy default",
		"starter: {maxReplicas: 4}":    "SandboxWarmPool python-sandbox-pool",
	} {
		expect(t, stand, "echo '"+values+"' >v; paddock tenant update roan -f v", 0, "Updated tenant roan: "+changed+".\n", "")
	}
	var namespace corev1.Namespace
	check(t, cluster.Client.Get(t.Context(), client.ObjectKey{Name: "agent-roan"}, &namespace))
	if labels := namespace.Labels; labels[api.LabelAllowRoot] != "" || labels["pod-security.kubernetes.io/enforce"] != "restricted" {
		t.Errorf("the namespace still allows root: %v", labels)
	}
}

func TestTenantUpdateDoesNotPassOverAnEditedDomain(t *testing.T) {
	stand := start(t)
	expect(t, stand, "echo 'domains: [a.test]' >v; paddock tenant create bay -f v >/dev/null", 0, "", "")
	var policy v1alpha1.SandboxPolicy
	check(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: "agent-bay", Name: "default"}, &policy))
	policy.Spec.Egress.Domains[0].Secrets = []v1alpha1.SecretRule{{Name: "token"}}
	check(t, cluster.Client.Update(t.Context(), &policy))
	expect(t, stand, "echo 'domains: [a.test, b.test]' >v; paddock tenant update bay -f v", 0, "Updated tenant bay: SandboxPolicy default.\n", "")
	expect(t, stand, "echo 'domains: []' >v; paddock tenant update bay -f v", 125, "", "would close a.test")
}

func TestTenantsInGit(t *testing.T) {
	stand, repo := start(t), t.TempDir()
	run := func(script string, code int, stdout, inStderr string) {
		t.Helper()
		expect(t, stand, "cd "+repo+" && KUBECONFIG=/nowhere && "+script, code, stdout, inStderr)
	}
	run("paddock tenant create red --gitops .", 125, "", "Git checkout")
	run("git init -q && git config user.name test && git config user.email test@example.com && touch staged && git add staged", 0, "", "")

	hook := filepath.Join(repo, ".git", "hooks", "pre-commit")
	refuse := func() {
		check(t, os.MkdirAll(filepath.Dir(hook), 0o755))
		check(t, os.WriteFile(hook, []byte("#!/bin/sh\necho not today; exit 1\n"), 0o755))
	}
	refuse()
	run("paddock tenant create red --gitops .; git status --short -uall", 0, "A  staged\n", "not today")
	check(t, os.Remove(hook))

	run("paddock tenant create red --gitops . --cpu 2 -f "+testenv.Root()+"/examples/tenant-values.yaml >/dev/null; git show --format=%s --name-only; cat agents/red.yaml; grep -A3 quota agents/values/red.yaml",
		0, "Add the tenant red\n\nagents/red.yaml\nagents/values/red.yaml\ntenant: red\nquota:\n  cpu: \"2\"\n  memory: 8Gi\n  pods: 40\n", "")
	run("paddock tenant create red --gitops .", 125, "", "edit agents/values/red.yaml")
	const values = "agents/values/red.yaml"
	run("printf '# Ours.\\nquota:\\n  pods: 40 # Agreed.\\n  cpu: 2\\nservices:\\n- {name: qdrant, namespace: ai} # Search.\\nname: red\\n' >"+values+
		"; paddock tenant update red --gitops . --pods 50", 125, "", "not committed")
	run("git commit -qm Edit "+values+"; paddock tenant update red --gitops . --pods 0", 125, "", "/quota/pods")
	refuse()
	run("paddock tenant update red --gitops . --pods 50; git status --short -uall", 0, "A  staged\n", "not today")
	check(t, os.Remove(hook))
	run("for twice in 1 2; do paddock tenant update red --gitops . --pods 50 --memory 1Gi --service ai/valkey; done; cat "+values, 0,
		"Committed the change to tenant red. Push to apply it.\nTenant red already has those values.\n"+
			"# Ours.\nquota:\n  pods: 50 # Agreed.\n  cpu: 2\n  memory: 1Gi\nservices:\n- {name: qdrant, namespace: ai} # Search.\n- name: valkey\n  namespace: ai\nname: red\n", "")
	run("echo >>agents/red.yaml; paddock tenant delete red --gitops .", 125, "", "would be lost")
	refuse()
	run("git checkout -q agents; paddock tenant delete red --gitops .; git status --short -uall", 0, "A  staged\n", "not today")
	check(t, os.Remove(hook))
	run("paddock tenant delete red --gitops . >/dev/null; git log --format=%s; git status --short -uall; ls", 0, "Remove the tenant red\nUpdate the tenant red\nEdit\nAdd the tenant red\nA  staged\nstaged\n", "")
	run("paddock tenant delete red --gitops .", 125, "", "there is no agents/red.yaml")
}
