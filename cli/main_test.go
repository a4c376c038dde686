package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/cli"
	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

var cluster *testenv.Cluster

func TestMain(m *testing.M) {
	guesttest.RunIfGuest()
	if strings.HasSuffix(os.Args[0], "paddock") {
		os.Exit(cli.Main(os.Args[1:]))
	}
	cluster = must(testenv.Launch())
	defer cluster.Stop()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *fakerouter.Stand {
	return fakerouter.Start(t, cluster, cluster.Namespace(t))
}

// shell runs script in an empty home, where paddock is this test binary.
func shell(t *testing.T, stand *fakerouter.Stand, script string) *exec.Cmd {
	home := t.TempDir()
	check(t, os.Symlink(must(os.Executable()), filepath.Join(home, "paddock")))
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + home + ":" + os.Getenv("PATH"), "KUBECONFIG=" + stand.Kubeconfig}
	return cmd
}

// expect runs script, and checks its end and that it left no claim.
func expect(t *testing.T, stand *fakerouter.Stand, script string, code int, stdout, inStderr string) {
	t.Helper()
	var stderr strings.Builder
	cmd := shell(t, stand, script)
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	if cmd.ProcessState.ExitCode() != code || string(out) != stdout || !strings.Contains(stderr.String(), inStderr) {
		t.Errorf("%s: %v, stdout %q, stderr %q", script, cmd.ProcessState, out, &stderr)
	}
	if left := stand.Claims(t); len(left) != 0 {
		t.Fatalf("%s left claims: %v", script, left)
	}
}
