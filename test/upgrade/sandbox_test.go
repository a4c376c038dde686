package upgrade_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const pool = "python-sandbox-pool"

// sandbox is a claim, with what its user expects to find in it.
type sandbox struct {
	ns    labtest.Namespace
	claim string
	// cli is the path of the paddock command that the user has at the moment.
	cli string
	// files is the last listing of the work folder and /tmp.
	files string
	// process and count are the last answer of testdata/counter.py.
	process string
	count   int
	// spare is the Sandbox that the pool had before the upgrade.
	spare string
	// lost is the last loss that the user has been told of.
	lost string
}

// newSandbox prepares a namespace with an empty pool and a policy. It claims nothing yet.
func newSandbox(t *testing.T, cli string) *sandbox {
	ns, _ := labtest.NewStarter(t)
	ns.Apply(t, "{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: default}, spec: {}}")
	return &sandbox{ns: ns, claim: "box", cli: cli}
}

func (s *sandbox) command(verb string, args ...string) *exec.Cmd {
	return exec.Command(s.cli, append([]string{verb, "--namespace", string(s.ns)}, args...)...)
}

func (s *sandbox) paddock(t *testing.T, verb string, args ...string) string {
	t.Helper()
	return labtest.Output(t, s.command(verb, args...))
}

func (s *sandbox) run(t *testing.T, script string) string {
	t.Helper()
	return s.paddock(t, "exec", s.claim, "--", "sh", "-ec", script)
}

// create claims the sandbox and writes files in it.
func (s *sandbox) create(t *testing.T) {
	t.Helper()
	s.paddock(t, "create", s.claim)
	s.fill(t)
}

func (s *sandbox) fill(t *testing.T) {
	t.Helper()
	s.run(t, "mkdir src; echo code >src/tool; chmod 750 src/tool; touch -d 2020-01-02 src/tool; ln -s src/tool link")
	s.write(t)
}

// listFiles prints each file's name, mode, time and checksum, and each link's target.
const listFiles = `cd /workspace; stat -c '%n %a %Y' src/tool; readlink link; sha256sum src/* /tmp/note-*`

// write adds files, so that an older copy of the folders can't pass for the present one.
func (s *sandbox) write(t *testing.T) {
	t.Helper()
	s.files = s.run(t, `for dir in src /tmp; do head -c 100000 /dev/urandom >"$(mktemp $dir/note-XXXXXX)"; done; `+listFiles)
}

func (s *sandbox) expectFiles(t *testing.T) {
	t.Helper()
	if got := s.run(t, listFiles); got != s.files {
		t.Fatalf("the files are\n%s\nwant\n%s", got, s.files)
	}
	s.write(t)
}

const askCounter = "curl -sS --noproxy '*' 127.0.0.1:8000"

func (s *sandbox) startCounter(t *testing.T) {
	t.Helper()
	s.paddock(t, "exec", "--detach", s.claim, "--", "python3", "-c", labtest.File(t, "test/upgrade/testdata/counter.py"))
	answer := s.run(t, askCounter+" --retry 60 --retry-delay 1 --retry-connrefused")
	if _, err := fmt.Sscan(answer, &s.process, &s.count); err != nil {
		t.Fatalf("the counter answered %q: %v", answer, err)
	}
}

// expectSame checks the memory and the files, and that no new loss was reported.
func (s *sandbox) expectSame(t *testing.T) {
	t.Helper()
	s.count++
	if got, want := s.run(t, askCounter), fmt.Sprint(s.process, " ", s.count); got != want {
		t.Fatalf("the counter answered %q, want %q", got, want)
	}
	s.expectFiles(t)
	if lost := s.lastLoss(t); lost != s.lost {
		t.Fatalf("nothing was lost, but the sandbox says: %s", lost)
	}
}

func (s *sandbox) lastLoss(t *testing.T) string {
	t.Helper()
	return s.ns.Get(t, s.object(t), `{.status.conditions[?(@.type=="Lost")]['lastTransitionTime', 'message']}`)
}

func (s *sandbox) deletePod(t *testing.T) {
	t.Helper()
	s.ns.Kubectl(t, "delete", s.podObject(t), labtest.Patience)
}

// awaitNewSpare waits until the pool has replaced the spare from before the upgrade.
func (s *sandbox) awaitNewSpare(t *testing.T) {
	t.Helper()
	s.ns.Kubectl(t, "wait", s.spare, "--for=delete", labtest.Patience)
	s.ns.Await(t, "sandboxwarmpool/"+pool, "{.status.readyReplicas}", "1")
}

// object names the Sandbox for kubectl.
func (s *sandbox) object(t *testing.T) string {
	t.Helper()
	return "sandbox/" + s.name(t)
}

func (s *sandbox) name(t *testing.T) string {
	t.Helper()
	return s.ns.Get(t, "sandboxclaim/"+s.claim, "{.status.sandbox.name}")
}

// podObject names the sandbox's last pod for kubectl. One that was waiting for its wake has a name of its own.
func (s *sandbox) podObject(t *testing.T) string {
	t.Helper()
	return "pod/" + s.ns.Get(t, s.object(t), `{.metadata.annotations.agents\.x-k8s\.io/pod-name}`)
}

// pod returns a JSONPath of the sandbox's pod.
func (s *sandbox) pod(t *testing.T, path string) string {
	t.Helper()
	return s.ns.Get(t, s.podObject(t), path)
}

func (s *sandbox) setIdleTimeout(t *testing.T, value string) {
	t.Helper()
	s.ns.Kubectl(t, "patch", "sandboxpolicy/default", "--type=merge", `--patch={"spec":{"idleTimeout":`+value+`}}`)
}

// fallAsleep leaves a sandbox that has no pod, and that stays awake after its next wake.
func (s *sandbox) fallAsleep(t *testing.T) {
	t.Helper()
	s.setIdleTimeout(t, `"2s"`)
	s.ns.Kubectl(t, "wait", s.podObject(t), "--for=delete", labtest.Patience)
	s.ns.Kubectl(t, "wait", s.object(t), "--for=condition=Asleep", labtest.Patience)
	s.setIdleTimeout(t, "null")
}

// expectToSleepAgain stops and starts the sandbox in both ways.
func (s *sandbox) expectToSleepAgain(t *testing.T) {
	t.Helper()
	s.fallAsleep(t)
	s.expectSame(t)
	s.paddock(t, "suspend", s.claim)
	s.paddock(t, "resume", s.claim)
	s.expectSame(t)
}

// snapshot waits until the store has the namespace's only snapshot, and returns its UID and the node that saved it.
func (s *sandbox) snapshot(t *testing.T) (uid, node string) {
	t.Helper()
	s.ns.Kubectl(t, "wait", "sandboxsnapshots", "--all", "--for=condition=Stored", labtest.Patience)
	uid, node, _ = strings.Cut(s.ns.Get(t, "sandboxsnapshots", "{.items[0].metadata.uid} {.items[0].status.origin.nodeName}"), " ")
	return uid, node
}
