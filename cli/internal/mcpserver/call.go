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
	// grace is how long a call may take to finish once its wait is over. A sandbox that hangs must not hang the agent.
	grace = 5 * time.Second

	progressInterval = 2 * time.Second
)

// call is one use of a tool.
type call struct {
	*server
	sandbox *client.Sandbox
	// due is when the call stops waiting, and answers with what it has.
	due time.Time
	// watched is the output whose latest line goes into progress notifications.
	watched atomic.Pointer[output]
	// image, if a tool sets it, follows the text.
	image *mcp.ImageContent
}

// add makes a tool of a function that needs the sandbox. Its text follows its error, if it has both.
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

// reportProgress counts seconds, since nobody knows how much of a command is left.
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
		// If the client has left, the call ends anyway.
		_ = session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: elapsed.Seconds(), Message: message})
	}
}

// explain tells a model what has become of its work, and what to do next.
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
