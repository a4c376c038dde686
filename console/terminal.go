package console

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/client"
)

const (
	// recentEvents is how much of the timeline is shown below the terminal.
	recentEvents = 6
	// maxPaste bounds one message from the browser.
	maxPaste = 4 << 20
)

// loginShell starts bash if the image has it.
var loginShell = []string{"sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"}

func (c *Console) terminalTab(ctx context.Context, _ *http.Request, t target) (any, error) {
	line := c.timelineOf(ctx, t)
	line.Events = line.Events[:min(len(line.Events), recentEvents)]
	return line, nil
}

// shell joins a WebSocket to a new shell. Binary messages are its input and output. The browser's text messages are
// the terminal's size, and the console's only one says why the shell has ended.
func (c *Console) shell(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(websocket.StatusNormalClosure, "") }()
	conn.SetReadLimit(maxPaste)
	result, err := c.runShell(r, conn)
	ending := fmt.Sprintf("The shell has ended, with exit code %d.", result.ExitCode)
	if err != nil {
		ending = explain(err).Title + ": " + err.Error()
	}
	_ = conn.Write(r.Context(), websocket.MessageText, []byte(ending))
}

func (c *Console) runShell(r *http.Request, conn *websocket.Conn) (client.Result, error) {
	t, err := c.find(r.Context(), r)
	if err != nil {
		return client.Result{}, err
	} else if !t.Bound() {
		return client.Result{}, errNoSandboxYet
	}
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	stdin, keys := io.Pipe()
	defer stdin.Close()
	sizes := make(chan client.TerminalSize, 1)
	go func() {
		defer hangUp()
		// Reading under ctx would close the connection before the last message has been sent.
		readBrowser(r.Context(), conn, keys, sizes)
	}()
	var size client.TerminalSize
	select {
	case size = <-sizes:
	case <-ctx.Done():
	}
	return t.handle.Exec(ctx, client.Command{
		Args: loginShell, Env: []string{"TERM=xterm-256color"}, Terminal: &client.Terminal{Size: size, Resize: sizes},
		Stdin: stdin, Stdout: screen{ctx, conn},
	})
}

// readBrowser returns when the browser has gone, or the shell takes no more input.
func readBrowser(ctx context.Context, conn *websocket.Conn, keys io.Writer, sizes chan client.TerminalSize) {
	for {
		kind, message, err := conn.Read(ctx)
		var size client.TerminalSize
		if err == nil && kind == websocket.MessageBinary {
			_, err = keys.Write(message)
		} else if err == nil && json.Unmarshal(message, &size) == nil {
			select {
			case <-sizes: // Only the latest size matters.
			default:
			}
			sizes <- size
		}
		if err != nil {
			return
		}
	}
}

// screen sends a shell's output to the browser.
type screen struct {
	ctx  context.Context
	conn *websocket.Conn
}

func (s screen) Write(output []byte) (int, error) {
	return len(output), s.conn.Write(s.ctx, websocket.MessageBinary, output)
}
