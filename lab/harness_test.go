package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// testLab drives a lab of its own the way a user does: through the command, and kubectl on the host.
type testLab struct {
	program, checkout, name string
}

func newTestLab(t *testing.T) testLab {
	if os.Getenv("PADDOCK_LAB_TESTS") != "1" {
		t.Skip("not run: it boots a lab. As root, set PADDOCK_LAB_TESTS=1")
	}
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	l := testLab{program: filepath.Join(t.TempDir(), "lab"), checkout: checkout, name: fmt.Sprint("test-", os.Getpid())}
	succeed(t, exec.Command("go", "build", "-o", l.program, "."))
	t.Cleanup(func() { succeed(t, l.lab("down")) })
	return l
}

func (l testLab) path(elements ...string) string {
	return filepath.Join(l.checkout, ".lab-"+l.name, filepath.Join(elements...))
}

func (l testLab) lab(args ...string) *exec.Cmd {
	cmd := exec.Command(l.program, append([]string{"--name", l.name}, args...)...)
	cmd.Dir = l.checkout
	return cmd
}

func (l testLab) kubectl(args ...string) *exec.Cmd {
	cmd := exec.Command(l.path("bin", "kubectl"), args...)
	cmd.Env = []string{"KUBECONFIG=" + l.path("kubeconfig"), "HOME=" + l.path()}
	return cmd
}

// eventuallyPrints repeats a shell script in a pod until its output holds want.
func (l testLab) eventuallyPrints(t *testing.T, pod, script, want string) {
	t.Helper()
	eventually(t, func() error {
		got, err := run.Output(l.kubectl("exec", pod, "--", "sh", "-c", script))
		if err == nil && !strings.Contains(got, want) {
			return fmt.Errorf("%s printed %q, want %q", script, got, want)
		}
		return err
	})
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	if err := run.Until(t.Context(), 2*time.Minute, try); err != nil {
		t.Fatal(err)
	}
}

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := run.Output(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return output
}
