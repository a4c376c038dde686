package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
)

const (
	// grace is how long a call may run past its due time before it is cancelled, so that a hung sandbox cannot hang the
	// agent.
	grace = 5 * time.Second

	progressInterval = 2 * time.Second
)

// call holds the state of one tool call.
type call struct {
	*server
	sandbox *client.Sandbox
	// due is when the call stops waiting and returns the output so far.
	due time.Time
	// watched is the output whose latest line goes into progress notifications.
	watched atomic.Pointer[output]
	// image, if the tool sets it, is added to the result after the text.
	image *mcp.ImageContent
}

// add registers run as an MCP tool. Each call gets the sandbox first. If run returns both an error and text, the result
// has the error followed by the text.
func add[In any](s *server, protocol *mcp.Server, tool *mcp.Tool, run func(*call, context.Context, In) (string, error)) {
	mcp.AddTool(protocol, tool, func(ctx context.Context, request *mcp.CallToolRequest, input In) (*mcp.CallToolResult, any, error) {
		c := &call{server: s, due: time.Now().Add(s.MaxWait)}
		ctx, cancel := context.WithDeadline(ctx, c.due.Add(grace))
		// No notification may follow the result, so the reporter is cancelled and then waited for.
		var reporter sync.WaitGroup
		defer reporter.Wait()
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		if token := request.Params.GetProgressToken(); token != nil {
			reporter.Go(func() { c.reportProgress(ctx, request.Session, token) })
		}

		var text string
		var err error
		if c.sandbox, err = s.acquire(ctx, c.due); err == nil {
			text, err = run(c, ctx, input)
		}
		if err != nil {
			return nil, nil, errors.New(abridge(explain(err)) + text)
		}
		content := []mcp.Content{&mcp.TextContent{Text: text}}
		if c.image != nil {
			content = append(content, c.image)
		}
		return &mcp.CallToolResult{Content: content}, nil, nil
	})
}

// reportProgress sends progress notifications until ctx ends. It reports the elapsed seconds, because there is no way
// to know how much of a command is left.
func (c *call) reportProgress(ctx context.Context, session *mcp.ServerSession, token any) {
	began, ticker := time.Now(), time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		elapsed := time.Since(began)
		message := "Waiting for the sandbox"
		if watched := c.watched.Load(); watched != nil {
			message = fmt.Sprintf("Running for %s", elapsed.Round(time.Second))
			if line := watched.latestLine(); line != "" {
				message += ": " + line
			}
		}
		// The error can be ignored: if the client has disconnected, the call ends anyway.
		_ = session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: elapsed.Seconds(), Message: message})
	}
}

// explain turns an error into text that tells the model what happened to its work, and what to do next.
func explain(err error) string {
	lost, isLoss := errors.AsType[*client.LostError](err)
	_, isClaim := errors.AsType[*client.ClaimError](err)
	switch {
	case isLoss && lost.Files:
		return "This call was not run. The sandbox has restarted: files that you wrote are gone, and so are your background " +
			"processes. Tell the user, check what is left, and make again what you need. The next call will work. The cause: " + lost.Message
	case isLoss && lost.Message == api.MessageExecsEnded:
		return "This call was not run. The sandbox has moved. Your files and background processes are as they were, so make the call again."
	case isLoss:
		return "This call was not run. The sandbox has restarted: your files are still there, but your background processes have " +
			"ended. Start again any that you need. The next call will work. The cause: " + lost.Message
	case errors.Is(err, client.ErrGone):
		return "This call was not run. The sandbox has been deleted, with its files. Tell the user, who can restart this MCP server for a new one."
	case errors.Is(err, client.ErrConnectionLost):
		return err.Error() + ". Check what it did before you run it again."
	case errors.Is(err, context.DeadlineExceeded) && !isClaim:
		return err.Error() + ". The sandbox may still be waking. Check whether this call took effect before you make it again."
	default:
		return err.Error()
	}
}
