package guest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"runtime"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("not run: it needs Linux")
	}
}

// collect returns both streams of a command, once it has ended.
func collect(t *testing.T, conn *guestwire.Conn) (output string, exit guestwire.Exit) {
	t.Helper()
	for {
		kind, payload, err := conn.Receive(t.Context())
		check(t, err)
		switch kind {
		case guestwire.KindStdout, guestwire.KindStderr:
			output += string(payload)
		case guestwire.KindExit:
			check(t, json.Unmarshal(payload, &exit))
			return output, exit
		}
	}
}

func runStreamed(t *testing.T, g *guesttest.Guest, start guestwire.Start) (string, guestwire.Exit) {
	t.Helper()
	conn := dialExec(t, g)
	check(t, conn.SendJSON(t.Context(), guestwire.KindStart, start))
	return collect(t, conn)
}

func TestLongScriptsRun(t *testing.T) {
	needLinux(t)
	g := guesttest.Start(t)
	for _, lines := range []int{14_000, 300_000} {
		script := "cat >long <<'END'\n" + strings.Repeat("$x \\ 'é\"\n", lines) + "END\nwc -l <long; exit 4"
		if got := execute(t, g, script, 0); strings.TrimSpace(got.Stdout) != fmt.Sprint(lines) || got.ExitCode != 4 {
			t.Errorf("%d bytes: got %+v", len(script), got)
		}
	}
	// These lengths lie on both sides of the kernel's limit.
	for length := 128<<10 - 2; length <= 128<<10+1; length++ {
		const script = `echo "$0 $1"; test -e /dev/fd/3 || echo closed #`
		args := []string{"bash", "-euo", "pipefail", "-c", script + strings.Repeat("x", length-len(script)), "name", "first"}
		if output, exit := runStreamed(t, g, guestwire.Start{Args: args}); output != "name first\nclosed\n" {
			t.Errorf("%d bytes: got %q, %+v", length, output, exit)
		}
	}
	if _, exit := runStreamed(t, g, guestwire.Start{Args: []string{"echo", strings.Repeat("x", 140_000)}}); !strings.Contains(exit.Error, "upload it as a file") {
		t.Errorf("a long argument: got %+v", exit)
	}
}

func TestBackspaceErasesAWholeCharacter(t *testing.T) {
	needLinux(t)
	g := guesttest.Start(t)
	conn := dialExec(t, g)
	check(t, conn.SendJSON(t.Context(), guestwire.KindStart, guestwire.Start{Args: []string{"sh", "-c", "head -n 1 >typed"}, Terminal: &guestwire.Size{Rows: 24, Columns: 80}}))
	check(t, conn.Send(t.Context(), guestwire.KindStdin, []byte("aé\x7fb馬\x7f🐎\x7fc\n")))
	awaitExit(t, conn)
	if got := string(must(os.ReadFile(g.Root + "/typed"))); got != "abc\n" {
		t.Errorf("got %q", got)
	}
}

func TestAForegroundCommandCanBeFollowedAndSignalledByItsPID(t *testing.T) {
	g := guesttest.Start(t)
	owner := dialExec(t, g)
	check(t, owner.SendJSON(t.Context(), guestwire.KindStart, guestwire.Start{Args: []string{"sh", "-c", "echo early; echo $$ >pid; exec sleep 999"}}))
	byPID := fmt.Sprintf("?pid=%d", awaitPID(t, g, "pid"))
	var ws *websocket.Conn
	eventually(t, "the table has the PID", func() bool {
		ws, _, _ = websocket.Dial(t.Context(), g.URL+guestwire.OutputPath+byPID, nil)
		return ws != nil
	})
	follower := guestwire.NewConn(ws)
	defer follower.Close()
	if status, body := call(http.MethodPost, g.URL+guestwire.SignalPath+byPID+"&signal=15", "", nil); status != http.StatusOK {
		t.Fatalf("%d %s", status, body)
	}
	for _, conn := range []*guestwire.Conn{owner, follower} {
		if output, exit := collect(t, conn); output != "early\n" || exit.Signal != 15 {
			t.Errorf("got %q, %+v", output, exit)
		}
	}
	if status, _ := call(http.MethodPost, g.URL+guestwire.SignalPath+byPID+"&signal=15", "", nil); status != http.StatusNotFound {
		t.Errorf("a PID that is free again: got %d", status)
	}
}

func TestRunningAsAnotherUser(t *testing.T) {
	needLinux(t)
	g := guesttest.Start(t)
	nobody := must(user.Lookup("nobody"))
	if _, exit := runStreamed(t, g, guestwire.Start{Args: []string{"true"}, User: "no-such-user"}); !strings.Contains(exit.Error, "has no user") {
		t.Errorf("an unknown user: got %+v", exit)
	}
	start := guestwire.Start{Args: []string{"sh", "-c", "echo $(id -u) $(id -G) $HOME >/dev/stdout #" + strings.Repeat("x", 140_000)}, Dir: "/"}
	for _, start.User = range []string{nobody.Username, nobody.Uid} {
		output, exit := runStreamed(t, g, start)
		if os.Geteuid() != 0 && !strings.Contains(exit.Error, "only one that runs as root") {
			t.Errorf("without root: got %q, %+v", output, exit)
		}
		if want := fmt.Sprintln(nobody.Uid, nobody.Gid, nobody.HomeDir); os.Geteuid() == 0 && output != want {
			t.Errorf("got %q, %+v; want %q", output, exit, want)
		}
	}
}
