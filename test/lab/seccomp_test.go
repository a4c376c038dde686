package lab_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// seccompPod is a plain pod, since sandboxes may not use runc by default.
const seccompPod = `
---
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  runtimeClassName: %s
  terminationGracePeriodSeconds: 1
  securityContext: {runAsUser: 1000, seccompProfile: %s}
  containers: [{name: main, image: "paddock.local/python:lab", command: [sleep, "3600"]}]
`

const ordinaryWork = `
python3 -c 'import threading; t = threading.Thread(target=print, args=["thread"]); t.start(); t.join()'
cd "$(mktemp -d)"; git init -q a; echo git >a/file; git -C a add file
git -C a -c user.name=a -c user.email=a@example.com commit -qm first; git clone -q --no-local a b; cat b/file
curl --version >/dev/null; tar czf a.tgz a; cat <(echo bash)`

// clone3 has the same number on every architecture. With no arguments, a kernel that sees it says EINVAL.
const callClone3 = `import ctypes, errno; ctypes.CDLL(None, use_errno=True).syscall(435, 0, 0); print(errno.errorcode[ctypes.get_errno()])`

func TestSeccompProfiles(t *testing.T) {
	t.Parallel()
	for profile, class := range map[string]string{"runc": "null", "gvisor": "gvisor"} {
		t.Run(profile, func(t *testing.T) {
			ns := labtest.NewNamespace(t)
			ns.Apply(t, fmt.Sprintf(seccompPod, "confined", class, "{type: Localhost, localhostProfile: paddock/"+profile+".json}")+
				fmt.Sprintf(seccompPod, "control", class, "{type: Unconfined}"))
			ns.AwaitReady(t, "pod/confined", "pod/control")
			run := func(pod string, command ...string) string {
				return ns.Kubectl(t, append([]string{"exec", pod, "--"}, command...)...)
			}

			if got := run("confined", "bash", "-ec", ordinaryWork); got != "thread\ngit\nbash" {
				t.Errorf("ordinary programs printed %q", got)
			}
			// C libraries fall back to clone, whose flags the profile can read, only after ENOSYS.
			if got, control := run("confined", "python3", "-c", callClone3), run("control", "python3", "-c", callClone3); got != "ENOSYS" || control != "EINVAL" {
				t.Errorf("clone3 got %s, want ENOSYS; without the profile it got %s, want EINVAL", got, control)
			}

			calls := []string{"mount", "ptrace", "process_vm_readv", "bpf", "keyctl", "unshare", "clone"}
			probe := append([]string{"python3", "-c", labtest.File(t, "conformance/internal/isolation/probe.py"), "call"}, calls...)
			confined, control := strings.Split(run("confined", probe...), "\n"), strings.Split(run("control", probe...), "\n")
			for i, call := range calls {
				t.Logf("%s: %s; without the profile: %s", call, confined[i], control[i])
				if confined[i] != "no EPERM" {
					t.Errorf("%s was not refused", call)
				}
				// Whether a kernel lets an ordinary user at the others depends on its settings.
				if (call == "process_vm_readv" || call == "keyctl") && !strings.HasPrefix(control[i], "yes") {
					t.Errorf("%s is refused without the profile too", call)
				}
			}
		})
	}
}

func TestSandboxWaitsForItsSeccompProfile(t *testing.T) {
	ns := labtest.NewNamespace(t)
	const agent, claim = "daemonset/paddock-node", "sandboxclaim/job"
	t.Run("missing", func(t *testing.T) {
		selectNodes := func(label string) {
			labtest.Release.Kubectl(t, "patch", agent, "--patch", `{"spec":{"template":{"spec":{"nodeSelector":{"no-such-label":`+label+`}}}}}`)
		}
		t.Cleanup(func() { selectNodes("null") })
		selectNodes(`"true"`)
		labtest.Release.Kubectl(t, "wait", "pods", "--selector=paddock.dev/component=node", "--for=delete", labtest.Patience)
		labtest.Output(t, exec.Command("go", "run", "./lab", "in", "--", "rm", "/var/lib/kubelet/seccomp/paddock/gvisor.json"))

		ns.Apply(t, labtest.Example(t, "pool.yaml"))
		ns.Apply(t, labtest.Claim("job", "python"))
		ns.Await(t, claim, `{.status.conditions[?(@.type=="Stuck")].reason}`, "StartFailed")
		message := ns.Get(t, claim, `{.status.conditions[?(@.type=="Stuck")].message}`)
		t.Log(message)
		if !strings.Contains(message, "paddock/gvisor.json") {
			t.Error("the claim's message does not name the profile")
		}
		if running := ns.Get(t, "pods", `{.items[*].status.containerStatuses[*].state.running}`); running != "" {
			t.Errorf("a container is running: %s", running)
		}
	})
	ns.AwaitReady(t, claim)
}
