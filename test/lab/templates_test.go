package lab_test

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// newTenant returns a namespace from the tenant's chart, with room for all the examples at once. It lacks the tenant's
// label, because another test expects to find only its own tenants.
func newTenant(t *testing.T) labtest.Namespace {
	labtest.Require(t)
	name := "test-" + strings.ToLower(rand.Text()[:8])
	ns := labtest.Namespace("agent-" + name)
	chart := labtest.Output(t, exec.Command("helm", "template", "charts/tenant", "--set=name="+name+",starter.enabled=false,quota.memory=1Gi"))
	t.Cleanup(func() { ns.Kubectl(t, "delete", "namespace", string(ns), "--wait=false") })
	ns.Apply(t, strings.ReplaceAll(chart, api.LabelTenant, "example.com/tenant"))
	return ns
}

// userSandbox returns a Sandbox whose user is not root. The arguments are YAML fields, each with a comma after it.
func userSandbox(name, spec, pod, container string) string {
	return fmt.Sprintf(`---
{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: %s, annotations: {paddock.dev/guest: inject}},
 spec: {%s podTemplate: {spec: {%s terminationGracePeriodSeconds: 1, securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000},
  containers: [{%s name: main, image: "paddock.local/python:lab"}]}}}}
`, name, spec, pod, container)
}

func TestTheWorkingDirIsWritable(t *testing.T) {
	t.Parallel()
	const (
		emptyDir = "volumes: [{name: work, emptyDir: {}}],"
		claimed  = "volumeClaimTemplates: [{metadata: {name: work}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}],"
		mounted  = "volumeMounts: [{name: work, mountPath: /workspace}],"
		readOnly = "securityContext: {readOnlyRootFilesystem: true},"
	)
	ns, env := labtest.NewStarter(t)
	for name, c := range map[string]struct{ folder, spec, pod, container string }{
		"below-emptydir": {"/workspace/app/src", "", emptyDir, mounted + readOnly},
		"below-pvc":      {"/workspace/app", claimed, "", mounted},
		"read-only-root": {"/srv/app", "", "", readOnly},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns.Apply(t, userSandbox(name, c.spec, c.pod, c.container+"workingDir: "+c.folder+","))
			ns.AwaitReady(t, "sandbox/"+name)
			got := labtest.Shell(t, append(env[:len(env):len(env)], "box="+name), `
				paddock exec $box -- sh -c 'echo before >file'
				paddock suspend $box >/dev/null; paddock resume $box >/dev/null
				paddock exec $box -- sh -c 'mkdir new && pwd && cat file'
				kubectl exec $box -c main -- pwd`)
			if want := c.folder + "\nbefore\n" + c.folder; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAnEntrypointRunsOnlyAsTheCommandAndApplySaysSo(t *testing.T) {
	t.Parallel()
	_, env := labtest.NewStarter(t)
	// This image has only its entrypoint, a DNS server, which prints its version and then serves.
	manifest := func(name, container string) string {
		return strings.Replace(userSandbox(name, "", "", container), "python:lab", "coredns:lab", 1)
	}
	env = append(env, "plain="+manifest("plain", ""), "chosen="+manifest("chosen", "command: [/coredns, -dns.port=1053],"))
	output := labtest.Shell(t, env, `exec 2>&1
		echo "$plain" | kubectl apply -f -; echo "$chosen" | kubectl apply -f -
		kubectl wait --for=condition=Ready sandboxes --all `+labtest.Patience+`
		for try in $(seq 600); do kubectl logs chosen -c main | grep CoreDNS- && break; sleep 0.5; done
		kubectl logs plain -c main`)
	expectInOrder(t, output, "ENTRYPOINT and CMD, so neither will run", "plain created", "chosen created", "CoreDNS-")
	if strings.Count(output, "Warning") != 1 || strings.Count(output, "CoreDNS-") != 1 {
		t.Errorf("want one warning, and one server:\n%s", output)
	}
}

func TestApplyWarnsOfATemplateThatATenantWouldRefuse(t *testing.T) {
	t.Parallel()
	ns, example := newTenant(t), labtest.Example(t, "pool.yaml")
	for manifest, want := range map[string]string{
		example: "",
		strings.Replace(example, "allowPrivilegeEscalation: false", "", 1): "set allowPrivilegeEscalation: false",
	} {
		apply := exec.Command("kubectl", "apply", "--namespace="+string(ns), "--dry-run=server", "--filename=-")
		apply.Stdin = strings.NewReader(manifest)
		output, err := apply.CombinedOutput()
		if err != nil || !strings.Contains(string(output), want) || strings.Contains(string(output), "Warning") != (want != "") {
			t.Errorf("got %v %q, want a warning with %q (empty means none)", err, output, want)
		}
	}
}

func TestAProbeOfPort8888FindsTheGuestOrTheCommand(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	const probe = "readinessProbe: {httpGet: {port: 8888}, periodSeconds: 1, timeoutSeconds: 10},"
	ns.Apply(t, userSandbox("guest", "", "", probe)+userSandbox("server", "", "", probe+`command: [python3, -m, http.server, "8888"],`))
	ns.AwaitReady(t, "sandboxes", "--all")
	expectInOrder(t, labtest.Shell(t, env, `paddock exec guest -- echo first
		paddock suspend server --discard; paddock resume server
		paddock exec server -- curl -sS --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:8888`), "first", "Directory listing")
	if got := ns.Get(t, "pods", `{.items[*].metadata.annotations.paddock\.dev/guest-port}`); got != "61997 61997" {
		t.Errorf("the guests' ports are %q", got)
	}
}

func TestProcessesFromKubectlExecAreNotLostInSilence(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	labtest.Shell(t, env, "paddock create box")
	if ns.Get(t, "sandbox/box", `{.status.conditions[?(@.type=="Savable")].reason}`) != api.ReasonMemory {
		t.Skip("not run: it needs a lab with memory sleep")
	}
	// Both orphans end up as the guest's children, in sessions of their own and with no environment.
	const prelude = `exec 2>&1
		orphan() { echo "env -i setsid $1 >/dev/null 2>&1 </dev/null &"; }
		running() { echo "running: $(paddock exec box -- sh -c 'cat /proc/[0-9]*/comm' | grep -x -e sleep -e tail | xargs)."; }
`
	expectInOrder(t, labtest.Shell(t, env, prelude+`
		paddock exec box -- sh -c "$(orphan 'sleep 600')"
		kubectl exec box -c python -- sh -c "$(orphan 'tail -f /dev/null')"
		paddock suspend box || echo "code $?"
		running
		paddock suspend box --discard; paddock resume box
		running
		paddock suspend box; paddock resume box`),
		`kubectl exec or a hook started ("tail") would end`, "code 125", "running: sleep tail.",
		"box is suspended, with its memory, but without the processes that kubectl exec",
		"box is running, with its memory, but without the processes that kubectl exec", "running: sleep.",
		"box is suspended, with its memory\n", "box is running, with its memory")

	expectInOrder(t, labtest.Shell(t, env, prelude+`
		pod=$(kubectl get sandbox box --output='jsonpath={.metadata.annotations.agents\.x-k8s\.io/pod-name}')
		kubectl exec "$pod" -c python -- sh -c "$(orphan 'tail -f /dev/null')"
		kubectl delete pod "$pod"
		paddock resume box
		running`),
		"lost some of its processes", "box is running, with its memory, but without", "running: sleep.")
}
