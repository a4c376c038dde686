// Package mcpserver gives an agent one sandbox over the Model Context Protocol (MCP).
package mcpserver

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/client"
)

// DefaultMaxWait is the default for Options.MaxWait. It is below the 60 seconds after which common MCP clients time
// out.
const DefaultMaxWait = 50 * time.Second

// Options configures Serve.
type Options struct {
	Version string
	// Get claims the sandbox or attaches to it. It is not called until the first tool call.
	Get func(context.Context) (*client.Sandbox, error)
	// Policy returns the name of the sandbox's SandboxPolicy, or "" if that is not known.
	Policy func(context.Context, *client.Sandbox) string
	// Borrowed means that the sandbox existed before, so it is not released when the client disconnects.
	Borrowed bool
	// MaxWait is how long a call waits for the sandbox and for a command before it answers anyway.
	MaxWait time.Duration
}

const instructions = `These tools work in one isolated Linux sandbox, whose files and background processes last for this session.
A path means what it does to a command: a relative one starts at the work folder.
The sandbox reaches only the hosts that its operator has allowed. You cannot allow more, so tell the user when a host is blocked.`

type server struct {
	Options
	// life ends when the client disconnects.
	life context.Context

	mu    sync.Mutex
	claim *claim

	commands commandTable
	offsets  readOffsets
	blocked  blockedHosts
	// writing keeps parallel calls from undoing each other's changes to a file.
	writing sync.Mutex
}

// claim is one attempt to get the sandbox. It outlives the call that began it, because a cold start can take minutes.
type claim struct {
	done    chan struct{}
	sandbox *client.Sandbox
	err     error
}

// Serve runs the MCP server on standard input and output until the client disconnects or ctx ends.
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
	if s.claim == nil {
		return err
	}
	<-s.claim.done
	if s.claim.err == nil && !s.Borrowed {
		err = errors.Join(err, s.claim.sandbox.Release(ctx))
	}
	return err
}

// endOnEOF calls end when the client's input closes. That cancels the tool calls in progress, which would otherwise
// delay releasing the sandbox until they finished.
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

var errStillStarting = errors.New("the sandbox is still starting, so this call was not run; call again")

// acquire returns the session's sandbox, and claims it on first use. It never replaces a sandbox that is gone, because
// it may have been deleted in response to what the agent did in it.
func (s *server) acquire(ctx context.Context, due time.Time) (*client.Sandbox, error) {
	attempt, err := s.currentClaim()
	if err != nil {
		return nil, err
	}
	select {
	case <-attempt.done:
	case <-time.After(time.Until(due)):
		return nil, errStillStarting
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// A failed attempt is kept until a call has reported its cause. The call after that makes a new one.
	s.mu.Lock()
	defer s.mu.Unlock()
	if attempt.err != nil && s.claim == attempt {
		s.claim = nil
	}
	return attempt.sandbox, attempt.err
}

func (s *server) currentClaim() (*claim, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.life.Err(); err != nil {
		return nil, err
	}
	if s.claim == nil {
		attempt := &claim{done: make(chan struct{})}
		s.claim = attempt
		go func() {
			defer close(attempt.done)
			attempt.sandbox, attempt.err = s.Get(s.life)
		}()
	}
	return s.claim, nil
}
