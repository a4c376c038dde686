package guest_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// The SDK's tests cover the well-behaved caller. These cover the others.

func dialExec(t *testing.T, g *guesttest.Guest) *guestwire.Conn {
	t.Helper()
	ws, _, err := websocket.Dial(t.Context(), g.URL+guestwire.ExecPath, nil)
	check(t, err)
	conn := guestwire.NewConn(ws)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func awaitExit(t *testing.T, conn *guestwire.Conn) (exit guestwire.Exit) {
	t.Helper()
	for {
		kind, payload, err := conn.Receive(t.Context())
		check(t, err)
		if kind == guestwire.KindExit {
			check(t, json.Unmarshal(payload, &exit))
			return exit
		}
	}
}

func TestStreamSkipsWhatANewerCallerAdds(t *testing.T) {
	conn := dialExec(t, guesttest.Start(t))
	check(t, conn.Send(t.Context(), guestwire.KindStart, []byte(`{"args":["sh","-c","cat; exit 3"],"stdin":true,"new":1}`)))
	check(t, conn.Send(t.Context(), 200, []byte("new")))
	check(t, conn.Send(t.Context(), guestwire.KindStdinEOF, nil))
	if exit := awaitExit(t, conn); exit != (guestwire.Exit{Code: 3}) {
		t.Errorf("got %+v", exit)
	}
}

func TestStreamExplainsABadStart(t *testing.T) {
	g := guesttest.Start(t)
	for payload, want := range map[string]string{`{`: "JSON", `{}`: "empty", `{"args":["true"],"env":["x"]}`: "NAME=value"} {
		conn := dialExec(t, g)
		check(t, conn.Send(t.Context(), guestwire.KindStart, []byte(payload)))
		if exit := awaitExit(t, conn); exit.Code != guestwire.CodeCannotRun || !strings.Contains(exit.Error, want) {
			t.Errorf("%s: got %+v", payload, exit)
		}
	}
}

func TestOverrunningTheStdinWindowEndsTheCommand(t *testing.T) {
	g := guesttest.Start(t)
	conn := dialExec(t, g)
	check(t, conn.SendJSON(t.Context(), guestwire.KindStart, guestwire.Start{Args: []string{"sh", "-c", "echo $$ >pid; sleep 999"}, Stdin: true}))
	pid := awaitPID(t, g, "pid")
	for range 3 * guestwire.StdinWindow {
		_ = conn.Send(t.Context(), guestwire.KindStdin, make([]byte, guestwire.MaxChunk))
	}
	awaitGone(t, pid)
}

func TestCommandsPastTheLimitAreRefused(t *testing.T) {
	g := guesttest.Start(t)
	var last *guestwire.Conn
	for range 256 {
		last = dialExec(t, g)
	}
	status := func() int {
		status, _ := call(http.MethodPost, g.URL+"/execute", "", executeBody("true", 0))
		return status
	}
	if got := status(); got != http.StatusTooManyRequests {
		t.Errorf("got %d", got)
	}
	check(t, last.Close())
	eventually(t, "there is room again", func() bool { return status() == http.StatusOK })
}
