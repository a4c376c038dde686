package cli_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// runByMCP starts a server, and returns a way to run commands that gives what the model would read.
func runByMCP(t *testing.T, stand *fakerouter.Stand, flags string) func(command string) string {
	server := shell(t, stand, "exec paddock mcp --pool p "+flags)
	input, output := must(server.StdinPipe()), must(server.StdoutPipe())
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The test's context has killed it.
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: output, Writer: input}, nil))
	return func(command string) string {
		result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run_command", Arguments: arguments{"command": command}}))
		return result.Content[0].(*mcp.TextContent).Text
	}
}

func TestALossIsToldOnce(t *testing.T) {
	stand := start(t)
	stand.Loss.Store(&routerwire.Loss{Files: true, Message: "The node died.", Time: time.Unix(0, 0).UTC()})
	const warning = "paddock: warning: box: the sandbox lost files and its running processes at 1970-01-01T00:00:00Z: The node died.\n"
	expect(t, stand, inBox(`paddock exec box -- echo one 2>&1; paddock exec box -- echo two 2>&1`), 0, warning+"one\ntwo\n", "")

	run := runByMCP(t, stand, "")
	if got := run("echo one"); !strings.Contains(got, "files that you wrote are gone") || !strings.HasSuffix(got, "The node died.") {
		t.Errorf("the model reads %q", got)
	}
	if got := run("echo two"); !strings.HasSuffix(got, "two\n") {
		t.Errorf("then it reads %q", got)
	}
}

func TestAKillAtALimitIsExplained(t *testing.T) {
	const cause = "killed: out of memory"
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			// Only commands arrive as WebSockets, and Accept has already refused anything else.
			return
		}
		conn := guestwire.NewConn(socket)
		defer conn.Close()
		_, _, err = conn.Receive(t.Context())
		_ = conn.SendJSON(t.Context(), guestwire.KindExit, guestwire.Exit{Code: 137, Signal: 9, Reason: guestwire.ReasonOutOfMemory, Message: cause})
		for err == nil {
			_, _, err = conn.Receive(t.Context())
		}
	}))
	defer router.Close()
	stand := start(t)
	expect(t, stand, "paddock run --pool p --router-url "+router.URL+" -- big", 137, "", "paddock: "+cause)
	if got := runByMCP(t, stand, "--router-url "+router.URL)("big"); !strings.HasPrefix(got, "exit code 137\n\n"+cause) {
		t.Errorf("the model reads %q", got)
	}
}
