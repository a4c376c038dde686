package kernels

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	maxCells = 64
	// If a cell's caller disconnects, the cell is interrupted up to this many times, at this interval, and then its
	// kernel is killed. One try is not enough, because an interrupt that arrives just before the cell starts is lost.
	interrupts, interruptInterval = 5, 2 * time.Second
)

// ErrCutShort means that a kernel ended in the middle of an event, so that what was written cannot be parsed.
var ErrCutShort = errors.New("the kernel ended in the middle of its output")

// Cell is code to run in the context ContextID. If that is empty, it runs in the default context for Language.
type Cell struct {
	Code, ContextID, Language string
	// Variables override the sandbox's own variables until the cell ends.
	Variables map[string]string
	// Caller names who sent the cell. It is recorded in the history.
	Caller string
}

// Run runs a cell after the earlier ones of its context, and interrupts it if ctx ends. It calls accepted once the
// context has a kernel, and then writes E2B's events to out, as lines of JSON.
func (s *Service) Run(ctx context.Context, cell Cell, accepted func(), out io.Writer) error {
	select {
	case s.cells <- struct{}{}:
		defer func() { <-s.cells }()
	default:
		return fmt.Errorf("%w: %d cells are running or waiting; wait for one to end", ErrFull, maxCells)
	}
	r, err := s.contextOf(ctx, cell)
	if err != nil {
		return err
	}
	k, err := s.awaitTurn(ctx, r, accepted, out)
	if err != nil {
		return err
	}
	defer func() { <-k.turn }()

	entry := s.opts.History.Begin("", cell.Caller, []string{r.Language, cell.Code})
	exit, err := k.run(ctx, request{cell.Code, s.opts.Variables.ForCommand(), cell.Variables}, out)
	entry.End(exit)
	return err
}

func (s *Service) contextOf(ctx context.Context, cell Cell) (*record, error) {
	if cell.ContextID != "" {
		return s.find(cell.ContextID)
	}
	return s.open(ctx, record{Context: Context{Language: cell.Language, Dir: s.opts.Dir}, Default: true})
}

// awaitTurn waits until the context's kernel is free, and returns it with its turn lock held. If the kernel is new and
// so lacks the state of earlier cells, it writes a warning to out.
func (s *Service) awaitTurn(ctx context.Context, r *record, accepted func(), out io.Writer) (*kernel, error) {
	for {
		k, err := s.kernelOf(ctx, r)
		if err != nil {
			return nil, err
		}
		accepted()
		select {
		case k.turn <- struct{}{}:
		case <-k.ended:
			continue
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		s.mu.Lock()
		if r.kernel != k || k.hasEnded() || ctx.Err() != nil {
			s.mu.Unlock()
			<-k.turn
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			continue
		}
		isFirst, hadState := !k.used, r.HasState
		ending := cmp.Or(r.lastEnding, "The sandbox has restarted, or was saved without its memory.")
		k.used, r.HasState = true, true
		s.mu.Unlock()
		if !hadState {
			s.save()
		} else if isFirst {
			warn(out, "This context has a new kernel, without the state of earlier cells. "+ending)
		}
		return k, nil
	}
}

// request is a cell in the form that bridge.py reads.
type request struct {
	Code             string            `json:"code"`
	SandboxVariables map[string]string `json:"sandboxVariables"`
	Variables        map[string]string `json:"variables"`
}

// run runs a cell and streams its events to out. It returns the exit status to record in the history.
func (k *kernel) run(ctx context.Context, cell request, out io.Writer) (guestwire.Exit, error) {
	finished, settled := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(settled)
		select {
		case <-ctx.Done():
			k.interruptUntil(finished)
		case <-finished:
		}
	}()
	_ = k.send(cell) // If the bridge is gone, the read fails too.
	succeeded, err := copyEvents(out, k.output)
	close(finished)
	<-settled // Otherwise a late interrupt could hit the next cell.

	if err != nil {
		k.stop("its bridge failed") // This reason is ignored if the kernel has already ended.
		if !errors.Is(err, ErrCutShort) {
			err = nil
			Fail(out, "DeadKernelError", k.ending+" The context's state is lost, and its next cell gets a new kernel.")
		}
		return guestwire.Exit{Code: cmp.Or(k.exit.Code, 1), Reason: k.exit.Reason, Message: k.ending}, err
	}
	var exit guestwire.Exit
	if !succeeded {
		exit.Code = 1
	}
	if cause := k.guardKill.Swap(nil); cause != nil {
		exit.Reason, exit.Message = cause.Reason, cause.Message
		warn(out, cause.Message)
	}
	return exit, nil
}

// interruptUntil sends SIGINT until the cell finishes, and kills the kernel if it does not. It counts attempts instead
// of elapsed time, because signals are held back while the sandbox is frozen.
func (k *kernel) interruptUntil(finished <-chan struct{}) {
	for range interrupts {
		select {
		case k.signals <- syscall.SIGINT:
		case <-finished:
			return
		}
		select {
		case <-time.After(interruptInterval):
		case <-finished:
			return
		}
	}
	k.kill(fmt.Errorf("a cell ran on for %v after its caller had timed out or left", interrupts*interruptInterval))
}

// copyEvents passes on the bridge's events piece by piece, until the line that ends a cell. It ignores out's errors,
// because the cell must be read to its end even if its caller has left.
func copyEvents(out io.Writer, bridge *bufio.Reader) (succeeded bool, err error) {
	for inEvent := false; ; {
		piece, err := bridge.ReadSlice('\n')
		switch partial := errors.Is(err, bufio.ErrBufferFull); {
		case err != nil && !partial && inEvent:
			return false, ErrCutShort
		case err != nil && !partial:
			return false, err
		case inEvent || piece[0] == '{':
			_, _ = out.Write(piece)
			inEvent = partial
		case string(piece) == "ok\n" || string(piece) == "failed\n":
			return piece[0] == 'o', nil
		default:
			return false, fmt.Errorf("the bridge wrote %.40q", piece)
		}
	}
}

// Fail writes an error event for a failure that the cell's code did not raise.
func Fail(out io.Writer, name, message string) {
	_ = json.NewEncoder(out).Encode(map[string]string{"type": "error", "name": name, "value": message, "traceback": ""})
}

func warn(out io.Writer, message string) {
	_ = json.NewEncoder(out).Encode(map[string]any{"type": "stderr", "text": message + "\n", "timestamp": time.Now().UnixNano()})
}
