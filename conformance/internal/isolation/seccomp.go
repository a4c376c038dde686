package isolation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const fixSeccomp = "Set global.seccomp.enabled=true. gVisor applies a profile only with its flag oci-seccomp, and Kata only with disable_guest_seccomp=false."

const threadsAndChildren = `
import concurrent.futures, subprocess
with concurrent.futures.ThreadPoolExecutor(3) as pool:
    print(*pool.map(lambda n: subprocess.check_output(["echo", n], text=True).strip(), "123"))`

var seccompCases = onEachRuntime(fixSeccomp, []suite.Case{{
	Name:      "seccomp-allows-python-threads",
	Behaviour: "Python starts threads and child processes under the profile.",
	Fix:       "Use Paddock's profiles. Under gVisor, one that refuses clone3 with EPERM, as RuntimeDefault does, breaks threads.",
	Run: func(t *suite.T) {
		out := subject.Get(t).run(t, "python3", "-c", threadsAndChildren)
		t.Expect(out.ExitCode == 0 && out.Stdout == "1 2 3\n", "three threads to run a child each", "%+v", out)
	},
}, {
	Name:      "seccomp-allows-bash-and-git",
	Behaviour: "bash runs a pipeline, and git commits and clones, under the profile.",
	Fix:       "Use Paddock's profiles, or add the refused call to your own.",
	Run: func(t *suite.T) {
		sandbox := subject.Get(t)
		if sandbox.run(t, "sh", "-c", "command -v bash && command -v git").ExitCode != 0 {
			t.NotRun("needs bash and git in --image python")
		}
		out := sandbox.run(t, "bash", "-ec", `cd "$(mktemp -d)"; git init -q a; cat <(echo hello) | tr a-z A-Z >a/file
			git -C a add file; git -C a -c user.name=a -c user.email=a@example.com commit -qm first; git clone -q --no-local a b; cat b/file`)
		t.Expect(out.ExitCode == 0 && out.Stdout == "HELLO\n", "the clone to hold the committed file", "%+v", out)
	},
},
	refuses("mount", "mount"),
	refuses("ptrace", "ptrace", "process_vm_readv"),
	refuses("bpf-and-keyctl", "bpf", "keyctl"),
	refuses("user-namespaces", "unshare", "clone"),
})

// refuses returns a case that checks that the seccomp profile refuses all the system calls. As a control, at least one
// of them must reach the kernel from a pod with no profile.
func refuses(what string, calls ...string) suite.Case {
	return suite.Case{
		Name:      "seccomp-refuses-" + what,
		EachNode:  true,
		Behaviour: fmt.Sprintf("The profile refuses %s (%s), where a pod without it reaches the kernel.", strings.ReplaceAll(what, "-", " "), strings.Join(calls, ", ")),
		Run: func(t *suite.T) {
			expectClosed(t, subject.Get(t), call, calls...)
			if !slices.ContainsFunc(try(t, controls.Get(t).caller, call, calls...), func(o outcome) bool { return o.worked }) {
				t.NotRun("a pod that names no profile is refused too, so the refusal may not be the profile's")
			}
		},
	}
}
