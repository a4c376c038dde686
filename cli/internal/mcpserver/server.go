// Package mcpserver offers one sandbox to an agent, by the Model Context Protocol.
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

// DefaultMaxWait leaves time to answer before common clients give up on a call, at 60 seconds.
const DefaultMaxWait = 50 * time.Second

// Options says where the sandbox comes from.
type Options struct {
	Version string
	Get     func(context.Context) (*client.Sandbox, error)
	// Policy returns the name of the sandbox's SandboxPolicy, or "" if that is not known.
	Policy func(context.Context, *client.Sandbox) string
	// Borrowed leaves the sandbox when the client goes.
	Borrowed bool
	// MaxWait is how long a call waits for the sandbox and for a command before it answers anyway.
	MaxWait time.Duration
}

const instructions = `These tools work in one isolated Linux sandbox, whose files and background processes last for this session.
A path means what it does to a command: a relative one starts at the work folder.
The sandbox reaches only the hosts that its operator has allowed. You cannot allow more, so tell the user when a host is blocked.`

type server struct {
	Options
	// life ends when the client has left.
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
	if s.claim == nil {
		return err
	}
	<-s.claim.done
	if s.claim.err == nil && !s.Borrowed {
		err = errors.Join(err, s.claim.sandbox.Release(ctx))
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

var errStillStarting = errors.New("the sandbox is still starting, so this call was not run; call again")

// acquire never replaces a sandbox that is gone: it may have been stopped for what the agent did in it.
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
