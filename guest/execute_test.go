package guest_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
)

func TestExecuteReportsOutputAndExitCode(t *testing.T) {
	g := guesttest.Start(t)
	for command, want := range map[string]result{
		"echo out && echo err >&2; exit 3": {Stdout: "out\n", Stderr: "err\n", ExitCode: 3},
		"pwd":                              {Stdout: g.Root + "\n"},
		"cat":                              {},
		"kill -9 $$":                       {ExitCode: 137},
		"no-such-program 2>/dev/null":      {ExitCode: 127},
		`printf 'a\377b'; exit 4`:          {Stdout: "a\uFFFDb", ExitCode: 4},
		`printf '\342\202'; sleep 0.1; printf '\254'`: {Stdout: "€"},
	} {
		if got := execute(t, g, command, 0); got != want {
			t.Errorf("%s: got %+v, want %+v", command, got, want)
		}
	}
}

func TestExecuteRefusesBadRequests(t *testing.T) {
	g := guesttest.Start(t)
	for body, want := range map[string]int{
		`{`:                                      http.StatusBadRequest,
		`{}`:                                     http.StatusBadRequest,
		`{"command":"true","timeout_seconds":0}`: http.StatusBadRequest,
		`{"command":"true","timeout_seconds":1e300}`: http.StatusOK,
		`{"command":"` + strings.Repeat("x", 4<<20):  http.StatusRequestEntityTooLarge,
	} {
		if status, text := call(http.MethodPost, g.URL+"/execute", "", strings.NewReader(body)); status != want {
			t.Errorf("%.50s: got %d %s, want %d", body, status, text, want)
		}
	}
}

func TestFloodOfOutputIsCutAndMarked(t *testing.T) {
	g := guesttest.Start(t)
	got := execute(t, g, "yes | head -c 20000000; exit 5", 0)
	if got.ExitCode != 5 || !got.Truncated || len(got.Stdout) > 7<<20 ||
		!strings.HasPrefix(got.Stdout, "y\ny\n") || !strings.HasSuffix(got.Stdout, "[output truncated]\n") {
		t.Errorf("exit code %d, truncated %v, %d bytes", got.ExitCode, got.Truncated, len(got.Stdout))
	}
}

func TestTimeoutKillsTheProcessGroup(t *testing.T) {
	g := guesttest.Start(t)
	// On a busy machine a short limit can pass before the shell has forked.
	for limit := 0.2; ; limit *= 2 {
		got := execute(t, g, "sleep 999 & echo $!; sleep 999", limit)
		if !got.TimedOut || got.ExitCode != 124 {
			t.Fatalf("got %+v", got)
		}
		if pid, err := strconv.Atoi(strings.TrimSpace(got.Stdout)); err == nil {
			awaitGone(t, pid)
			return
		}
	}
}

func TestCallerLeavingKillsTheProcessGroup(t *testing.T) {
	g := guesttest.Start(t)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, g.URL+"/execute", executeBody("sleep 999 & echo $! >pid; sleep 999", 0)))
	go func() { _, _ = http.DefaultClient.Do(req) }()
	pid := awaitPID(t, g, "pid")
	for _, path := range []string{"/", "/download/pid"} {
		if status, body := get(g.URL + path); status != http.StatusOK {
			t.Errorf("%s during a command: %d %s", path, status, body)
		}
	}
	leave()
	awaitGone(t, pid)
}

func TestBackgroundChildrenNeitherBlockNorLinger(t *testing.T) {
	g := guesttest.Start(t)
	var pids []int
	for i := range 1000 {
		got := execute(t, g, fmt.Sprintf("sleep 999 & echo $!; exit %d", i%100), 0)
		pid := must(strconv.Atoi(strings.TrimSpace(got.Stdout)))
		// It dies while the next command runs, whose exit code must not be mixed up with it.
		check(t, syscall.Kill(pid, syscall.SIGKILL))
		if got.ExitCode != i%100 {
			t.Fatalf("run %d: got %+v", i, got)
		}
		pids = append(pids, pid)
	}
	for _, pid := range pids {
		awaitGone(t, pid)
	}
	eventually(t, "the guest has closed its pipes", func() bool {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.Cmd.Process.Pid))
		return len(open) < 50
	})
}

func TestBackgroundChildCanStillWrite(t *testing.T) {
	g := guesttest.Start(t)
	execute(t, g, "mkfifo go; (cat go; head -c 3000000 /dev/zero && echo more >&2 && echo $$ >survived) &", 0)
	check(t, os.WriteFile(filepath.Join(g.Root, "go"), []byte("go"), 0))
	awaitPID(t, g, "survived")
}

func TestChattyBackgroundChildDoesNotHoldTheReply(t *testing.T) {
	g := guesttest.Start(t)
	got := execute(t, g, "yes & echo $! >&2", 0)
	check(t, syscall.Kill(must(strconv.Atoi(strings.TrimSpace(got.Stderr))), syscall.SIGKILL))
}
