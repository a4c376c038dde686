// Package commands is the guest's process service. It keeps one table of the foreground and background commands that
// callers have started through any of the guest's APIs. It knows nothing of HTTP.
package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/backlog"
	"github.com/paddock-sandbox/paddock/guest/internal/journal"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	maxForeground = 256
	// maxBackground bounds the memory that output takes. At the limit, the oldest finished command is dropped.
	maxBackground = 64
	maxIDBytes    = 64

	// These are the sizes of a command's output buffer. A foreground command streams all of its output to its caller,
	// so it keeps only a little for other readers that attach.
	foregroundBacklog, backgroundBacklog = 64 << 10, 1 << 20
	// detachedBacklog is sized so that maxForeground detached commands use as much memory as maxBackground background
	// ones.
	detachedBacklog = backgroundBacklog * maxBackground / maxForeground

	// LongestTimeout caps the timeout that a caller asks for, so that it cannot overflow a time.Duration.
	LongestTimeout = 365 * 24 * time.Hour
)

// The reasons for which the table refuses a command.
var (
	ErrFull  = errors.New("too many commands are running")
	ErrBadID = fmt.Errorf("a process needs an id of 1 to %d bytes that no other has", maxIDBytes)
)

// Spec describes a command.
type Spec struct {
	Args []string
	// Env holds NAME=value entries, which override the guest's environment and the sandbox's own variables.
	Env []string
	// KeepPath makes a login shell keep its PATH, whatever its profiles do.
	KeepPath bool
	// Dir is absolute, or relative to the work folder.
	Dir string
	// User, if set, is the name or number of the user to run it as.
	User string
	// Timeout is zero for no limit.
	Timeout time.Duration
	// Stdin gives the command an input pipe for Process.Write. Otherwise the command reads /dev/null.
	Stdin bool
	// Terminal, if set, runs the command in a terminal of this size, which carries stdin, stdout and stderr.
	Terminal *guestwire.Size
	// Caller names who started the command. It is recorded in the history.
	Caller string
	// Tag is a name for ByTag. It need not be unique.
	Tag string
}

// Table holds the running commands, and the background commands that have recently ended.
type Table struct {
	supervisor *process.Supervisor
	journal    *journal.Journal
	variables  *variables.Store
	dir        string
	slots      chan struct{} // one token for each Slot

	mu         sync.Mutex
	foreground []*Process
	background []*Process
}

// NewTable returns a table whose commands start in dir.
func NewTable(supervisor *process.Supervisor, journal *journal.Journal, variables *variables.Store, dir string) *Table {
	return &Table{
		supervisor: supervisor, journal: journal, variables: variables, dir: dir,
		slots: make(chan struct{}, maxForeground),
	}
}

// Slot reserves capacity for one foreground command. It is taken before the command is read, so a full table refuses
// early.
type Slot struct{ table *Table }

// Reserve returns a Slot, which must be released once its command has ended.
func (t *Table) Reserve() (Slot, error) {
	select {
	case t.slots <- struct{}{}:
		return Slot{t}, nil
	default:
		return Slot{}, fmt.Errorf("%w: the limit is %d; wait for one to end", ErrFull, maxForeground)
	}
}

// Release frees the slot.
func (s Slot) Release() { <-s.table.slots }

// Start starts a foreground command. It is killed when ctx ends, and a slow stdout or stderr writer blocks it. A
// command that cannot start is returned as a Process that has already ended.
func (s Slot) Start(ctx context.Context, spec Spec, stdout, stderr io.Writer) *Process {
	t := s.table
	p := t.newProcess("", spec, foregroundBacklog)
	cmd := t.commandOf(spec, p)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(cmd.Stdout, stdout), io.MultiWriter(cmd.Stderr, stderr)
	p.start(ctx, t.supervisor, cmd, spec, t.addForeground(p))
	return p
}

// Detach starts a command that outlives its caller, and returns a Follower of all its output. Like a foreground
// command, it takes a Slot and leaves the table when it ends. A command that cannot start is returned as a Process that
// has already ended.
func (t *Table) Detach(spec Spec) (*Process, *backlog.Follower, error) {
	slot, err := t.Reserve()
	if err != nil {
		return nil, nil, err
	}
	p := t.newProcess("", spec, detachedBacklog)
	output, remove := p.Output.Follow(), t.addForeground(p)
	p.start(context.Background(), t.supervisor, t.commandOf(spec, p), spec, func() {
		remove()
		slot.Release()
	})
	return p, output, nil
}

func (t *Table) addForeground(p *Process) (remove func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.foreground = append(t.foreground, p)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.foreground = slices.DeleteFunc(t.foreground, func(other *Process) bool { return other == p })
	}
}

// Background starts a command that belongs to no connection, under an id of the caller's choice.
func (t *Table) Background(id string, spec Spec) (*Process, error) {
	p, err := t.addBackground(id, spec)
	if err == nil {
		p.start(context.Background(), t.supervisor, t.commandOf(spec, p), spec, func() {})
	}
	return p, err
}

func (t *Table) addBackground(id string, spec Spec) (*Process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id == "" || len(id) > maxIDBytes || slices.ContainsFunc(t.background, func(p *Process) bool { return p.id == id }) {
		return nil, ErrBadID
	}
	if len(t.background) == maxBackground {
		oldest := slices.IndexFunc(t.background, (*Process).Ended)
		if oldest < 0 {
			return nil, fmt.Errorf("%w: the limit is %d background processes; kill one", ErrFull, maxBackground)
		}
		t.background = slices.Delete(t.background, oldest, oldest+1)
	}
	p := t.newProcess(id, spec, backgroundBacklog)
	t.background = append(t.background, p)
	return p, nil
}

func (t *Table) newProcess(id string, spec Spec, keep int64) *Process {
	p := &Process{
		id: id, entry: t.journal.Begin(id, spec.Caller, spec.Args), Output: backlog.New(keep),
		started: make(chan struct{}), ended: make(chan struct{}), writing: make(chan struct{}, 1),
	}
	p.spec.Store(&spec)
	return p
}

func (t *Table) commandOf(spec Spec, p *Process) process.Command {
	cmd := process.Command{
		Args: spec.Args, Env: append(variables.Environ(t.variables.ForCommand()), spec.Env...), KeepPath: spec.KeepPath,
		Dir: spec.Dir, User: spec.User, Timeout: spec.Timeout,
		Stdout: p.Output.Writer(guestwire.KindStdout), Stderr: p.Output.Writer(guestwire.KindStderr),
	}
	if !filepath.IsAbs(cmd.Dir) {
		cmd.Dir = filepath.Join(t.dir, cmd.Dir)
	}
	return cmd
}

// InBackground returns the background commands, oldest first.
func (t *Table) InBackground() []*Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.background)
}

// ByID returns a background command, or nil.
func (t *Table) ByID(id string) *Process {
	return t.find(func(p *Process) bool { return id != "" && p.id == id })
}

// ByPID returns the running command with this PID, or nil. It skips commands that have ended, because their PIDs may
// have been reused.
func (t *Table) ByPID(pid int) *Process {
	return t.find(func(p *Process) bool { return pid > 0 && p.PID() == pid && !p.Ended() })
}

// ByTag returns the oldest running command with this tag, or nil.
func (t *Table) ByTag(tag string) *Process {
	return t.find(func(p *Process) bool {
		spec := p.Spec()
		return tag != "" && spec != nil && spec.Tag == tag && p.PID() > 0
	})
}

// Running returns the commands that have started and not ended, whoever started them.
func (t *Table) Running() []*Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Concat(t.foreground, t.background), func(p *Process) bool { return p.PID() == 0 || p.Ended() })
}

func (t *Table) find(matches func(*Process) bool) *Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range slices.Concat(t.foreground, t.background) {
		if matches(p) {
			return p
		}
	}
	return nil
}

// History returns the latest commands, oldest first.
func (t *Table) History() []guestwire.Record { return t.journal.Records() }
