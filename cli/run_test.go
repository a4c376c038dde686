package cli_test

import (
	"bufio"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
)

func TestTheManualsCommands(t *testing.T) {
	stand := fakerouter.Start(t, cluster, "agent-sandbox")
	stand.AddPool(t, "python-sandbox-pool")
	_, session, _ := strings.Cut(string(must(os.ReadFile("../docs/using.md"))), "```console\n$ ")
	session, _, _ = strings.Cut(session, "\n```")
	for example := range strings.SplitSeq(session, "\n$ ") {
		command, output, _ := strings.Cut(example, "\n")
		expect(t, stand, command, 0, output+"\n", "")
	}
}

func TestRunExitCodes(t *testing.T) {
	stand := start(t)
	expect(t, stand, `paddock run --pool p sh -c 'echo out; echo err >&2; exit 3'`, 3, "out\n", "err\n")
	expect(t, stand, `echo unsent | paddock run --pool p -- cat`, 0, "", "")
	expect(t, stand, `paddock run --pool p -- nothing`, 127, "", "paddock: nothing: command not found")
	expect(t, stand, `paddock run --pool missing -- true`, 125, "", "WarmPoolNotFound: no such pool")
	expect(t, stand, `paddock run`, 125, "", "name a command")
	expect(t, stand, `paddock run --nonsense`, 125, "", "paddock run --help")
	expect(t, stand, `(paddock run --pool p -- yes; echo "code $?" >&2) | head -n 1`, 0, "y\n", "code 141")
	// On a busy machine a short limit can pass before the sandbox is claimed.
	expect(t, stand, `for s in 1 4 16 64; do paddock run --pool p --timeout ${s}s -- sleep 999; c=$?; [ $c = 125 ] || exit $c; done`, 124, "", "--timeout")
}

func TestRunChoosesThePool(t *testing.T) {
	stand := start(t)
	expect(t, stand, `paddock run -- true`, 125, "", "has no SandboxWarmPool")
	stand.AddPool(t, fakerouter.PoolMissing)
	expect(t, stand, `paddock run -- true`, 125, "", stand.Namespace+"/missing")
	stand.AddPool(t, "other")
	expect(t, stand, `paddock run -- true`, 125, "", "--pool: missing, other")

	user := must(cluster.Env.AddUser(envtest.User{Name: "no-rights"}, nil))
	check(t, os.WriteFile(stand.Kubeconfig, must(user.KubeConfig()), 0o600))
	expect(t, stand, `paddock run -- true`, 125, "", "pool default/python-sandbox-pool")
}

func TestSignalsReleaseTheSandbox(t *testing.T) {
	stand := start(t)
	for _, c := range []struct {
		args, await string
		signal      syscall.Signal
	}{
		{"--pool stuck -- true", fakerouter.StuckMessage, syscall.SIGINT},
		{"--pool p -- sh -c 'echo running >&2; sleep 999'", "running", syscall.SIGINT},
		{"--pool p -- sh -c 'yes & sleep 0.3; echo running >&2; wait' >/dev/null", "running", syscall.SIGTERM},
		{"--pool p -- sh -c 'yes running >&2'", "running", syscall.SIGTERM}, // Nobody reads the rest.
	} {
		cmd := shell(t, stand, "exec paddock run "+c.args)
		stderr := must(cmd.StderrPipe())
		check(t, cmd.Start())
		awaitLine(t, stderr, c.await)
		check(t, cmd.Process.Signal(c.signal))
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(c.signal) || len(stand.Claims(t)) != 0 {
			t.Fatalf("%s: %v, with claims %v", c.args, err, stand.Claims(t))
		}
	}
}

func awaitLine(t *testing.T, r io.Reader, text string) {
	t.Helper()
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	t.Fatalf("%q was never printed", text)
}

func TestLabKubeconfigIsALastResort(t *testing.T) {
	stand := start(t)
	const lab = `mkdir .lab; cp "$KUBECONFIG" .lab/kubeconfig; unset KUBECONFIG; `
	const run = `paddock run --pool p -- echo hi`
	expect(t, stand, `unset KUBECONFIG; `+run, 125, "", "no cluster is configured")
	expect(t, stand, lab+run, 0, "hi\n", "using ./.lab/kubeconfig")
	expect(t, stand, lab+`KUBECONFIG=typo `+run, 125, "", "no cluster is configured")

	config := must(clientcmd.LoadFromFile(stand.Kubeconfig))
	config.Clusters["stand"].ProxyURL = stand.API.URL
	check(t, clientcmd.WriteToFile(*config, stand.Kubeconfig))
	expect(t, stand, lab+run, 125, "", "export KUBECONFIG=$PWD/.lab/kubeconfig")
}
