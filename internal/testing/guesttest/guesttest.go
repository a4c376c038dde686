// Package guesttest runs the real guest on loopback for tests.
//
// The guest reaps every child of its process, so it cannot run in the test's process. Instead, the test binary executes
// itself again with the guest's name as argv[0].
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
	logs := launch(t, cmd)
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return &Guest{URL: "http://" + logs.nextAddress(t), Root: root, Cmd: cmd}
}

// logs is what a guest writes to its standard error.
type logs struct {
	// addresses receives each address that the guest listens on, and is closed when the log ends. Only then is it safe
	// to read last, which is the log's final line.
	addresses chan string
	last      string
}

func launch(t testing.TB, cmd *exec.Cmd) *logs {
	t.Helper()
	// Unlike StderrPipe's, this pipe stays open when the command is waited for.
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	cmd.Stderr = writer
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	l := &logs{addresses: make(chan string, 2)}
	go func() {
		defer reader.Close()
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			var listening struct{ Address string }
			if l.last = lines.Text(); json.Unmarshal(lines.Bytes(), &listening) == nil && listening.Address != "" {
				l.addresses <- listening.Address
			}
		}
		close(l.addresses)
		_, _ = io.Copy(io.Discard, reader)
	}()
	return l
}

func (l *logs) nextAddress(t testing.TB) string {
	t.Helper()
	address, running := <-l.addresses
	if !running {
		t.Fatalf("the guest did not start: %s", l.last)
	}
	return address
}
