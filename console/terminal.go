package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/client"
)

const (
	// recentEvents is how much of the timeline is shown below the terminal.
	recentEvents = 6
	// maxPaste bounds one message from the browser.
	maxPaste = 4 << 20
	// These count the messages that may wait for the shell, and for the browser.
	maxUnread, maxUndrawn = 4096, 32
)

// loginShell starts bash if the image has it.
var loginShell = []string{"sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"}

func (c *Console) terminalTab(ctx context.Context, _ *http.Request, t target) (any, error) {
	line := c.timelineOf(ctx, t)
	// A sandbox can make up commands, and must not be able to push the other events out with them.
	commands := 0
	line.Events = slices.DeleteFunc(line.Events, func(e event) bool {
		if e.Kind == kindCommand {
			commands++
		}
		return e.Kind == kindCommand && commands > recentEvents/2
	})
	line.Events = line.Events[:min(len(line.Events), recentEvents)]
	return line, nil
}

// shell joins a WebSocket to a new shell. Binary messages are its input and output. The browser's text messages give
// the terminal's size or say that output has been drawn. The console's only one says why the shell has ended.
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
	tab := &browserTab{
		ctx: ctx, conn: conn,
		input: make(chan []byte, maxUnread), sizes: make(chan client.TerminalSize, 1), undrawn: make(chan struct{}, maxUndrawn),
	}
	go func() {
		defer hangUp()
		// Reading under ctx would close the connection before the last message has been sent.
		tab.listen(r.Context())
	}()
	var size client.TerminalSize
	select {
	case size = <-tab.sizes:
	case <-ctx.Done():
	}
	return t.handle.Exec(ctx, client.Command{
		Args: loginShell, Env: []string{"TERM=xterm-256color"}, Terminal: &client.Terminal{Size: size, Resize: tab.sizes},
		Stdin: tab, Stdout: tab,
	})
}

// browserTab is a shell's input and output.
type browserTab struct {
	ctx   context.Context
	conn  *websocket.Conn
	input chan []byte
	// unread is the rest of a message that was longer than a Read.
	unread []byte
	sizes  chan client.TerminalSize
	// undrawn has an element for each message that the browser has yet to draw.
	undrawn chan struct{}
}

// listen never waits for the shell, so that it notices at once when the tab is closed.
func (b *browserTab) listen(ctx context.Context) {
	for {
		kind, message, err := b.conn.Read(ctx)
		var report struct {
			Size  *client.TerminalSize
			Drawn bool
		}
		switch {
		case err != nil:
			return
		case kind == websocket.MessageBinary:
			select {
			case b.input <- message:
			default: // A real terminal too drops keys that nothing reads.
			}
		case json.Unmarshal(message, &report) != nil:
			return
		case report.Drawn:
			takeIfAny(b.undrawn)
		case report.Size != nil:
			takeIfAny(b.sizes) // Only the latest size matters.
			b.sizes <- *report.Size
		}
	}
}

func takeIfAny[T any](from chan T) {
	select {
	case <-from:
	default:
	}
}

func (b *browserTab) Read(into []byte) (int, error) {
	if len(b.unread) == 0 {
		select {
		case b.unread = <-b.input:
		case <-b.ctx.Done():
			return 0, b.ctx.Err()
		}
	}
	n := copy(into, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

// Write waits for the browser, so that a flood of output neither fills its memory nor delays Ctrl-C.
func (b *browserTab) Write(output []byte) (int, error) {
	select {
	case b.undrawn <- struct{}{}:
		return len(output), b.conn.Write(b.ctx, websocket.MessageBinary, output)
	case <-b.ctx.Done():
		return 0, b.ctx.Err()
	}
}
