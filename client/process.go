package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock-sandbox/paddock/internal/runtime/redact"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Process is a command that runs in the background. It outlives its connection and the client, and it sleeps with the sandbox.
type Process struct {
	sandbox *Sandbox
	id      string
}

// ProcessInfo describes a command that was started.
type ProcessInfo struct {
	// ID is empty unless the command came from Start.
	ID string
	// Args are cut after 1 KiB. Credentials in them, such as a URL's password, are masked as ***.
	Args []string
	// Caller is the Kubernetes user who started it, or else the way in that the router allowed.
	Caller  string
	Started time.Time
	// Result is nil while it runs.
	Result *Result
}

// Start runs cmd in the background, at most once. The sandbox keeps the latest MiB of its output
// for Wait, so cmd must have no streams. It does not keep the sandbox awake, but Wait does.
func (s *Sandbox) Start(ctx context.Context, cmd Command) (*Process, error) {
	if cmd.Stdin != nil || cmd.Stdout != nil || cmd.Stderr != nil || cmd.Terminal != nil {
		return nil, errors.New("a background command takes no Stdin, Stdout, Stderr or Terminal; read its output with Wait, or use Exec")
	}
	start, err := encodeStart(cmd)
	if err != nil {
		return nil, err
	}
	process := s.Process(rand.String(8))
	var record guestwire.Record
	var mayHaveArrived bool
	err = s.acrossRestart(ctx, cmd.Progress, func() (repeatable bool, err error) {
		record, mayHaveArrived, err = s.post(ctx, cmd.routeFor(guestwire.ProcessesPath), process.query(), start)
		return !mayHaveArrived, err
	})
	if err != nil && mayHaveArrived {
		// Asking is safe, where sending again would not be: the sandbox may have lost its memory of the first.
		known, _ := s.ignoringLosses().Processes(ctx)
		if slices.ContainsFunc(known, func(p ProcessInfo) bool { return p.ID == process.id }) {
			return process, nil
		}
		err = interrupted(ctx, err)
	}
	if err == nil && record.Exit != nil {
		_, err = resultOf(*record.Exit)
	}
	if err != nil {
		return nil, fmt.Errorf("start a process in sandbox %s: %w", s.displayName(), err)
	}
	return process, nil
}

// Process returns a background process by its ID, from this program or another. It makes no request.
func (s *Sandbox) Process(id string) *Process { return &Process{s, id} }

// Processes lists the latest 64 background processes, oldest first.
func (s *Sandbox) Processes(ctx context.Context) ([]ProcessInfo, error) {
	return s.records(ctx, guestwire.ProcessesPath)
}

func (s *Sandbox) records(ctx context.Context, route string) ([]ProcessInfo, error) {
	records, err := getList[guestwire.Record](ctx, s, route, nil, guestwire.MaxRecords)
	if err != nil {
		return nil, fmt.Errorf("list the commands of sandbox %s: %w", s.displayName(), err)
	}
	infos := make([]ProcessInfo, len(records))
	for i, record := range records {
		// A sandbox that slept under an earlier release has a guest that masks nothing.
		infos[i] = ProcessInfo{ID: record.ID, Args: redact.Args(record.Args), Caller: record.Caller, Started: record.Started}
		if exit := record.Exit; exit != nil {
			exit.Message = redact.Text(exit.Message)
			infos[i].Result = new(newResult(*exit))
		}
	}
	return infos, nil
}

// ID names the process within its sandbox.
func (p *Process) ID() string { return p.id }

func (p *Process) query() url.Values { return url.Values{guestwire.IDParam: {p.id}} }

// Wait streams the process's output from its beginning, and returns when it exits. A nil writer discards.
// If the connection breaks, Wait tries for a minute to carry on where it was. If ctx ends, the process keeps running.
// If some output was gone before Wait could read it, the Result comes with an *OutputLostError.
func (p *Process) Wait(ctx context.Context, stdout, stderr io.Writer) (Result, error) {
	var seen progress
	var broke time.Time
	for {
		query := p.query()
		query.Set(guestwire.OffsetParam, strconv.FormatInt(seen.offset, 10))
		conn, err := p.sandbox.dial(ctx, guestwire.OutputPath, query)
		if err != nil && ctx.Err() == nil && isTransient(err) && time.Since(broke) < time.Minute {
			continue
		} else if err != nil {
			return Result{}, err
		}
		result, err := receiveOutput(ctx, conn, Command{Stdout: stdout, Stderr: stderr}, nil, &seen)
		_ = conn.Close()
		if err == nil && seen.skipped > 0 {
			return result, &OutputLostError{Bytes: seen.skipped}
		}
		if !errors.Is(err, ErrConnectionLost) {
			return result, err
		}
		broke = time.Now()
		time.Sleep(100 * time.Millisecond)
	}
}

// Signal is a Linux signal's number, which is not always the one that package syscall has on the caller's system.
type Signal int

// The usual signals. Any other number works too.
const (
	SIGHUP  Signal = 1
	SIGINT  Signal = 2
	SIGKILL Signal = 9
	SIGTERM Signal = 15
)

// Signal signals the process and its group. That it has already ended is no error.
func (p *Process) Signal(ctx context.Context, signal Signal) error {
	query := p.query()
	query.Set(guestwire.SignalParam, strconv.Itoa(int(signal)))
	if _, _, err := p.sandbox.post(ctx, guestwire.SignalPath, query, nil); err != nil {
		return fmt.Errorf("signal a process in sandbox %s: %w", p.sandbox.displayName(), err)
	}
	return nil
}

// Kill ends the process and its group at once.
func (p *Process) Kill(ctx context.Context) error { return p.Signal(ctx, SIGKILL) }
