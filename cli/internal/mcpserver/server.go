// Package mcpserver offers one sandbox to an agent, by the Model Context Protocol.
package mcpserver

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/client"
)

// Options says where the sandbox comes from.
type Options struct {
	Version string
	Get     func(context.Context) (*client.Sandbox, error)
	// Borrowed leaves the sandbox when the client goes.
	Borrowed bool
}

const instructions = `These tools work in one isolated Linux sandbox, whose files and background processes last for this session.
Paths are relative to its work folder. It reaches only the hosts that its operator has allowed; others get a 403 from the proxy.`

type server struct {
	Options
	// life ends when the client has left.
	life context.Context

	mu      sync.Mutex
	sandbox *client.Sandbox
}

// Serve speaks on the standard streams until the client leaves or ctx ends.
func Serve(ctx context.Context, opts Options) error {
	life, end := context.WithCancel(ctx)
	defer end()
	s := &server{Options: opts, life: life}
	protocol := mcp.NewServer(&mcp.Implementation{Name: "paddock", Version: opts.Version}, &mcp.ServerOptions{Instructions: instructions})
	s.addTools(protocol)
	err := protocol.Run(ctx, &mcp.IOTransport{Reader: endOnEOF{os.Stdin, end}, Writer: os.Stdout})
	if life.Err() != nil {
		err = nil
	}
	end()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandbox != nil && !s.Borrowed {
		err = errors.Join(err, s.sandbox.Release(ctx))
	}
	return err
}

// endOnEOF stops the calls in progress, which would otherwise keep the sandbox until they ended.
type endOnEOF struct {
	io.ReadCloser
	end func()
}

func (r endOnEOF) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil {
		r.end()
	}
	return n, err
}

// add makes a tool of a function that needs the sandbox. Its text follows its error, if it has both.
func add[In any](s *server, protocol *mcp.Server, tool *mcp.Tool, run func(context.Context, *client.Sandbox, In) (string, error)) {
	mcp.AddTool(protocol, tool, func(ctx context.Context, _ *mcp.CallToolRequest, input In) (*mcp.CallToolResult, any, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		sandbox, err := s.acquire(ctx)
		if err != nil {
			return nil, nil, err
		}
		text, err := run(ctx, sandbox, input)
		if err != nil {
			return nil, nil, errors.New(abridge(explain(err)) + text)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	})
}

// explain tells a model what has become of its work, and what to do next.
func explain(err error) string {
	lost, isLoss := errors.AsType[*client.LostError](err)
	switch {
	case isLoss && lost.Files:
		return "This call was not run. The sandbox has restarted: files that you wrote are gone, and so are your background " +
			"processes. Tell the user, check what is left, and make again what you need. The next call will work. The cause: " + lost.Message
	case isLoss:
		return "This call was not run. The sandbox has restarted: your files are still there, but your background processes have " +
			"ended. Start again any that you need. The next call will work. The cause: " + lost.Message
	case errors.Is(err, client.ErrGone):
		return "This call was not run. The sandbox has been deleted, with its files. Tell the user, who can restart this MCP server for a new one."
	case errors.Is(err, client.ErrConnectionLost):
		return err.Error() + ". Check what it did before you run it again."
	default:
		return err.Error()
	}
}

// acquire never replaces a sandbox that is gone: it may have been stopped for what the agent did in it.
func (s *server) acquire(ctx context.Context) (_ *client.Sandbox, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err = s.life.Err(); s.sandbox == nil && err == nil {
		s.sandbox, err = s.Get(ctx)
	}
	return s.sandbox, err
}
