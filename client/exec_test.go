package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func TestExecKeepsBinaryStreamsApart(t *testing.T) {
	_, sandbox := claimed(t)
	var stdout, stderr bytes.Buffer
	result := must(sandbox.Exec(t.Context(), client.Command{Args: shell(`cat; printf '\377' >&2; exit 3`), Stdin: noise(8 << 20), Stdout: &stdout, Stderr: &stderr}))
	if result.ExitCode != 3 || stderr.String() != "\xff" || !bytes.Equal(stdout.Bytes(), must(io.ReadAll(noise(8<<20)))) {
		t.Errorf("got %+v, %d bytes and %q", result, stdout.Len(), &stderr)
	}
}

func TestExecUsesEnvAndDir(t *testing.T) {
	stand, sandbox := claimed(t)
	check(t, os.Mkdir(stand.Guest.Root+"/sub", 0o755))
	check(t, os.WriteFile(stand.Guest.Root+"/sub/tool", []byte("#!/bin/sh\necho $HOME $PWD \"$1\""), 0o755))
	var out strings.Builder
	must(sandbox.Exec(t.Context(), client.Command{Args: []string{"tool", "a  *"}, Env: []string{"HOME=x", "PATH=."}, Dir: "sub", Stdout: &out}))
	if want := "x " + stand.Guest.Root + "/sub a  *\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestExecReportsHowACommandEnded(t *testing.T) {
	_, sandbox := claimed(t)
	for _, c := range []struct {
		cmd  client.Command
		want client.Result
	}{
		{client.Command{Args: shell("kill $$")}, client.Result{ExitCode: 143, Signal: 15}},
		{client.Command{Args: shell("sleep 999"), Timeout: time.Microsecond}, client.Result{ExitCode: 124, Signal: 9, TimedOut: true}},
		{client.Command{Args: shell("true"), Stdin: noise(1 << 40)}, client.Result{}},
	} {
		if got, err := sandbox.Exec(t.Context(), c.cmd); got != c.want || err != nil {
			t.Errorf("%v: got %+v, %v", c.cmd.Args, got, err)
		}
	}
	for _, c := range []struct {
		cmd  client.Command
		want client.StartError
	}{
		{client.Command{Args: []string{"nothing"}}, client.StartError{ExitCode: 127, Message: "nothing: command not found"}},
		{client.Command{Args: []string{"/dev/null"}}, client.StartError{ExitCode: 126, Message: "/dev/null: permission denied"}},
		{client.Command{Args: []string{"true"}, Dir: "/nowhere"}, client.StartError{ExitCode: 126, Message: "cannot run in /nowhere: no such folder"}},
	} {
		_, err := sandbox.Exec(t.Context(), c.cmd)
		if got, ok := errors.AsType[*client.StartError](err); !ok || *got != c.want {
			t.Errorf("%v: got %v", c.cmd.Args, err)
		}
	}
}

func TestLeavingKillsTheGroupEvenWithInputBackedUp(t *testing.T) {
	_, sandbox := claimed(t)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	var pid int
	_, err := sandbox.Exec(ctx, client.Command{
		Args:  shell("sleep 999 & sleep 0.2; echo $!; sleep 999"),
		Stdin: noise(1 << 40),
		Stdout: writerFunc(func(p []byte) (int, error) {
			pid = must(strconv.Atoi(strings.TrimSpace(string(p))))
			leave()
			return len(p), nil
		}),
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	testenv.Eventually(t, func() error {
		if syscall.Kill(pid, 0) == nil {
			return errors.New("the background child is alive")
		}
		return nil
	})
}

func TestFailingInputIsNotTakenForItsEnd(t *testing.T) {
	_, sandbox := claimed(t)
	broken := errors.New("broken disk")
	if _, err := sandbox.Exec(t.Context(), client.Command{Args: []string{"cat"}, Stdin: iotest.ErrReader(broken)}); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestSlowReaderLosesNothingAndBlocksNobody(t *testing.T) {
	_, sandbox := claimed(t)
	total := 0
	must(sandbox.Exec(t.Context(), client.Command{Args: shell("head -c 20000000 /dev/zero"), Stdout: writerFunc(func(p []byte) (int, error) {
		if total == 0 {
			must(sandbox.Exec(t.Context(), client.Command{Args: shell("sleep 0.3")}))
		}
		total += len(p)
		return len(p), nil
	})}))
	if total != 20000000 {
		t.Errorf("got %d bytes", total)
	}
}

func TestACommandNamesItsUser(t *testing.T) {
	_, sandbox := claimed(t)
	cmd := client.Command{Args: []string{"true"}, User: "no-such-user"}
	_, foreground := sandbox.Exec(t.Context(), cmd)
	_, background := sandbox.Start(t.Context(), cmd)
	for _, err := range []error{foreground, background} {
		if refused, ok := errors.AsType[*client.StartError](err); !ok || !strings.Contains(refused.Message, `no user "no-such-user"`) {
			t.Errorf("got %v", err)
		}
	}
}
