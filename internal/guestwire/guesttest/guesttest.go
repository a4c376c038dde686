// Package guesttest runs the real guest on loopback for tests.
//
// The guest reaps every child of its process, so it can't share one with a
// test. Instead the test binary starts itself again under the guest's name.
package guesttest

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/guest"
)

const programName = "paddock-guest"

// RunIfGuest must be the first call in TestMain.
func RunIfGuest() {
	if filepath.Base(os.Args[0]) == programName {
		os.Exit(guest.Main(os.Args[1:]))
	}
}

// Command returns the guest program with the given arguments.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return &exec.Cmd{Path: self, Args: append([]string{programName}, args...)}
}

// Guest is a running guest.
type Guest struct {
	URL  string
	Root string
	Cmd  *exec.Cmd
}

// Start serves a new empty work folder until the test ends. Any args follow
// the flags of "serve".
func Start(t testing.TB, args ...string) *Guest {
	t.Helper()
	root := filepath.Join(t.TempDir(), "work")
	cmd := Command(t, append([]string{"serve", "--root", root, "--bind", "127.0.0.1", "--port", "0"}, args...)...)
	logs, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})

	lines := bufio.NewReader(logs)
	line, _ := lines.ReadBytes('\n')
	var listening struct{ Address string }
	if err := json.Unmarshal(line, &listening); err != nil || listening.Address == "" {
		t.Fatalf("the guest did not start: %s", line)
	}
	go func() { _, _ = io.Copy(io.Discard, lines) }()
	return &Guest{URL: "http://" + listening.Address, Root: root, Cmd: cmd}
}
