package lab_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// paddockRun prepares the program that make build wrote.
func paddockRun(t *testing.T, ns labtest.Namespace, command ...string) *exec.Cmd {
	labtest.Require(t)
	const program = "../../bin/paddock"
	if _, err := os.Stat(program); err != nil {
		t.Fatalf("%v; run make build", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, program, append([]string{"run", "-n", string(ns), "--"}, command...)...)
}

// startUntil starts cmd and returns once one of its streams has shown text.
func startUntil(t *testing.T, cmd *exec.Cmd, pipe func() (io.ReadCloser, error), text string) {
	t.Helper()
	stream, err := pipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var seen []string
	for lines := bufio.NewScanner(stream); lines.Scan(); seen = append(seen, lines.Text()) {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	t.Fatalf("paddock ended (%v) without printing %q. It printed %q", cmd.Wait(), text, seen)
}

func interruptReleasesClaim(t *testing.T, cmd *exec.Cmd, ns labtest.Namespace) {
	t.Helper()
	claims := func() []string { return strings.Fields(ns.Get(t, "sandboxclaims", "{.items[*].metadata.name}")) }
	if got := claims(); len(got) != 1 {
		t.Errorf("claims before the interrupt: %q, want one", got)
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("paddock ended with %v, want exit code 130", err)
	}
	if got := claims(); len(got) != 0 {
		t.Errorf("claims after the interrupt: %q, want none", got)
	}
}

func TestRunPrintsTheOutput(t *testing.T) {
	cmd := paddockRun(t, "agent-sandbox", "python3", "-c", "print(6*7)")
	cmd.Stderr = t.Output()
	if out, err := cmd.Output(); err != nil || string(out) != "42\n" {
		t.Errorf("got %q, %v; want 42", out, err)
	}
}

func TestRunPassesOnTheExitCode(t *testing.T) {
	cmd := paddockRun(t, "agent-sandbox", "sh", "-c", "exit 3")
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 3 {
		t.Errorf("got %v, want exit code 3\n%s", err, out)
	}
}

func TestRunReleasesItsClaimOnInterrupt(t *testing.T) {
	t.Parallel()
	ns := labtest.NewNamespace(t)
	ns.Apply(t, labtest.Example(t, "pool.yaml"))
	cmd := paddockRun(t, ns, "sh", "-c", "echo started; sleep 600")
	cmd.Stderr = t.Output()
	startUntil(t, cmd, cmd.StdoutPipe, "started")
	interruptReleasesClaim(t, cmd, ns)
}

func TestRunNamesAMissingImage(t *testing.T) {
	t.Parallel()
	ns := labtest.NewNamespace(t)
	const missing = "paddock.local/missing:1"
	ns.Apply(t, strings.ReplaceAll(labtest.Example(t, "pool.yaml"), "paddock.local/python:lab", missing))
	cmd := paddockRun(t, ns, "true")
	startUntil(t, cmd, cmd.StderrPipe, missing)
	interruptReleasesClaim(t, cmd, ns)
}

func TestManySandboxesAreFoundAndRemovedByLabel(t *testing.T) {
	t.Parallel()
	_, env := labtest.NewStarter(t)
	output := labtest.Shell(t, env, `exec 2>&1
		paddock create source --ttl 5h --label role=source
		paddock fork source --label job=eval,kind=inherits
		paddock fork source --label job=eval,kind=stays --ttl 0
		paddock ls -l job=eval | tr -s ' '
		paddock rm -l job=eval | wc -l
		paddock rm --all`)
	expectInOrder(t, output, "the forks inherit --ttl ", "CREATOR LABELS", "\n2\nsource is removed")
	user := labtest.Release.Kubectl(t, "auth", "whoami", "--output=jsonpath={.status.userInfo.username}")
	for _, row := range []string{`in (5h|4h\d+m) ` + user + ` job=eval,kind=inherits\n`, ` - ` + user + ` job=eval,kind=stays\n`} {
		if !regexp.MustCompile(row).MatchString(output) {
			t.Errorf("nothing matches %q in:\n%s", row, output)
		}
	}
}

func TestCopyNamesWhatItCannotReadAndKeepsHolesAndModes(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	output := labtest.Shell(t, append(env, "LOCAL="+t.TempDir()), `exec 2>&1; umask 002; cd "$LOCAL"; trap 'chmod -R u+rwx .' EXIT
		paddock create box
		paddock exec box -- sh -c 'mkdir -p /tmp/data/locked; cd /tmp/data; echo a >closed; echo kept >locked/z; chmod 666 locked/z
			truncate -s 300M holes; echo end >>holes; chmod 0 closed; chmod 555 locked'
		paddock cp box:/tmp/data out || echo "code $?"
		stat -c '%n %a' out/locked out/locked/z; stat -c %s out/holes; du -m out/holes; cat out/locked/z

		echo a >out/private; chmod 0 out/private
		ordinary=; [ "$(id -u)" != 0 ] || ordinary='setpriv --bounding-set -dac_override,-dac_read_search'
		for twice in 1 2; do $ordinary paddock cp out/. box:back || echo "code $?"; done
		paddock exec box -- sh -c "stat -c '%n %a' back/locked back/locked/z; stat -c %s back/holes; cat back/locked/z"`)
	expectInOrder(t, output,
		`cannot read "closed": permission denied`, "code 125\nout/locked 555\nout/locked/z 664\n314572804\n1\tout/holes\nkept\n",
		`cannot read "private": permission denied`, "code 125", "copied all but 1", "code 125\nback/locked ", "555\nback/locked/z 664\n314572804\nkept")

	// gVisor reports no holes, so ask the node.
	uid, node := ns.Get(t, "pod/box", "{.metadata.uid}"), ns.Get(t, "pod/box", "{.spec.nodeName}")
	if got := labtest.InNode(t, node, "du -m /var/lib/kubelet/pods/"+uid+"/volumes/*/workspace/back/holes"); !strings.HasPrefix(got, "1\t") {
		t.Errorf("on the node, the uploaded file takes %s", got)
	}
}

func TestAllowOpensAServiceByItsName(t *testing.T) {
	t.Parallel()
	services := labtest.NewNamespace(t)
	ns, env := labtest.NewStarter(t)
	services.Kubectl(t, "wait", "--for=create", "serviceaccount/default", labtest.Patience)
	services.Apply(t, labtest.File(t, "test/lab/testdata/server.yaml"))
	services.AwaitReady(t, "pod/litellm")
	labtest.Shell(t, append(env, "HOST=litellm."+string(services)+".svc.cluster.local"), `paddock create box
		if paddock exec box -- curl -fsS -m 5 "http://$HOST:4000"; then exit 1; fi
		paddock allow "$HOST"
		paddock exec box -- curl -fsS -m 5 --retry 20 --retry-delay 1 --retry-all-errors "http://$HOST:4000"`)
	if got := ns.Get(t, "sandboxpolicy/default", "{.spec.egress}"); got != `{"services":[{"name":"litellm","namespace":"`+string(services)+`"}]}` {
		t.Errorf("the policy has %s", got)
	}
}

func TestHistoryHasOneRowForALookupAndNoCredentials(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	ns.Kubectl(t, "create", "serviceaccount", "agent")
	ns.Kubectl(t, "create", "rolebinding", "agent", "--clusterrole=agent-sandbox-router-client", "--serviceaccount="+string(ns)+":agent")
	output := labtest.Shell(t, env, `paddock create box
		paddock exec box -- python3 -c 'import socket; socket.getaddrinfo("denied.example.test", 80)' 2>/dev/null || true
		paddock exec box -- true https://ann:hunter2@git.example.test/a.git
		paddock history box | tr -s ' '`)
	if strings.Count(output, "looked up") != 1 || strings.Contains(output, "hunter2") {
		t.Errorf("got:\n%s", output)
	}
	expectInOrder(t, output, "denied looked up denied.example.test (NameNotAllowed)\n", "https://***@git.example.test/a.git")

	router := labtest.Serve(t, exec.Command("kubectl", "--namespace", string(labtest.Release), "port-forward", "service/sandbox-router-svc", ":8080"))
	expectInOrder(t, labtest.Shell(t, env, `exec 2>&1; kubectl config set-credentials agent --token "$(kubectl create token agent)"
		paddock history box --user agent --router-url http://`+router),
		"looked up denied.example.test", "ran true 'https://***@")
}

func TestExecWaitsForASandboxThatIsRestarting(t *testing.T) {
	t.Parallel()
	_, env := labtest.NewStarter(t)
	// The guest crashes on SIGABRT, and the kubelet then restarts its container.
	expectInOrder(t, labtest.Shell(t, env, `exec 2>&1; paddock create box
		paddock exec box -- sh -c 'echo before >log; kill -ABRT 1; sleep 60' || true
		paddock exec box -- sh -c 'echo after >>log; cat log'`), "lost the connection", "before\nafter")
}
