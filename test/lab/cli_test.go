package lab_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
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
