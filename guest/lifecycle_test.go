package guest_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
)

func TestTermEndsTheGuestAndItsCommands(t *testing.T) {
	g := guesttest.Start(t)
	go func() { _, _ = http.Post(g.URL+"/execute", "", executeBody("echo $$ >pid; exec sleep 999", 0)) }()
	pid := awaitPID(t, g, "pid")
	check(t, g.Cmd.Process.Signal(syscall.SIGTERM))
	check(t, g.Cmd.Wait())
	eventually(t, "the command is dead", func() bool {
		state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // Reaping is no longer the guest's job.
		return syscall.Kill(pid, 0) != nil || bytes.Contains(state, []byte(") Z "))
	})
}

func TestMainCommandInheritsStreamsAndSetsTheExitCode(t *testing.T) {
	cmd := guesttest.Command(t, "serve", "--root", t.TempDir(), "--bind", "127.0.0.1", "--port", "0", "--", "sh", "-c", "cat; pwd -P; exit 7")
	cmd.Dir, cmd.Stdin = must(filepath.EvalSymlinks(t.TempDir())), strings.NewReader("in ")
	out, _ := cmd.Output()
	if string(out) != "in "+cmd.Dir+"\n" || cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("got %q, %v", out, cmd.ProcessState)
	}
}

func TestSignalsReachTheMainCommand(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	g := guesttest.Start(t, "--", "sh", "-c", `trap "exit 9" TERM; touch "$0"; while :; do sleep 0.05; done`, ready)
	eventually(t, "the trap is set", func() bool { _, err := os.Stat(ready); return err == nil })
	check(t, g.Cmd.Process.Signal(syscall.SIGTERM))
	if err := g.Cmd.Wait(); g.Cmd.ProcessState.ExitCode() != 9 {
		t.Errorf("got %v, want exit code 9", err)
	}
}

func TestBadInvocationsSayWhy(t *testing.T) {
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{nil, 2, "Usage"},
		{[]string{"serve"}, 2, "--root is required"},
		{[]string{"serve", "--root", "x", "--memory-limit", "1Gi"}, 2, "number of bytes"},
		{[]string{"serve", "--root", "x", "--folder-limit", "tmp=1"}, 2, "PATH=BYTES"},
		{[]string{"serve", "--root", "x", "--keep", "/tmp"}, 2, "KEY=PATH"},
		{[]string{"serve", "--root", "x", "--keep", "a=/x", "--keep", "b=/x/"}, 2, "only once"},
		{[]string{"serve", "--root", "x", "--keep", "a=/x"}, 2, "PADDOCK_AUTHORITY"},
		{[]string{"serve", "--root", "x", "--await-files"}, 2, "add --keep"},
		{[]string{"fence"}, 2, "takes --egress"},
		{[]string{"fence", "--egress", "egress:8090"}, 2, "must be the IP address"},
		{[]string{"fence", "--egress", "127.0.3.9"}, 2, "PADDOCK_POD_UID"},
		{[]string{"serve", "--root", "/dev/null/x"}, 1, "mount a writable volume"},
		{[]string{"serve", "--root", t.TempDir(), "--bind", "127.0.0.1", "--port", "0", "--", "no-such-program"}, 127, "command not found"},
	} {
		cmd := guesttest.Command(t, c.args...)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.code || !strings.Contains(string(out), c.want) {
			t.Errorf("%v: %v: %s", c.args, cmd.ProcessState, out)
		}
	}
}

func TestInstallCanRunTwice(t *testing.T) {
	dest := filepath.Join(t.TempDir(), "paddock-guest")
	for range 2 {
		check(t, guesttest.Command(t, "install", dest).Run())
	}
	out, _ := exec.Command(dest).CombinedOutput()
	if mode := must(os.Stat(dest)).Mode(); mode.Perm() != 0o555 || !strings.Contains(string(out), "Usage") {
		t.Errorf("the copy has mode %v and prints %q", mode, out)
	}
}
