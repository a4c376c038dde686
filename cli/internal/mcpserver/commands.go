package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/client"
)

const (
	defaultSeconds, maxSeconds = 120, 3600
	// wakePatience is added to a command's timeout on the client side, to allow for waking a sleeping sandbox first.
	wakePatience = 3 * time.Minute
	// maxCommands is the size of the command table, which holds running commands and ended ones that the model may
	// still read.
	maxCommands = 64
	// commandPrefix starts the id of every run_command command. It tells them apart from the guest's background
	// processes, whose ids never contain a hyphen.
	commandPrefix = "run-"
)

// command is a command started by the run_command tool. This server holds its connection to the sandbox, so it can
// outlive the tool call, and it is killed when the MCP client disconnects.
type command struct {
	id, line string
	timeout  time.Duration
	started  time.Time
	output   output
	kill     func()
	// result and err are set before done is closed.
	done   chan struct{}
	result client.Result
	err    error
}

func (cmd *command) ended() bool {
	select {
	case <-cmd.done:
		return true
	default:
		return false
	}
}

// commandTable holds the commands, oldest first.
type commandTable struct {
	mu    sync.Mutex
	count int
	list  []*command
}

// add assigns the command an id and stores it. If the table is full, it evicts the oldest command that has ended.
func (t *commandTable) add(cmd *command) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.list) == maxCommands {
		oldest := slices.IndexFunc(t.list, (*command).ended)
		if oldest < 0 {
			return fmt.Errorf("%d commands are already running; end one with stop_process", maxCommands)
		}
		t.list = slices.Delete(t.list, oldest, oldest+1)
	}
	t.count++
	cmd.id = fmt.Sprint(commandPrefix, t.count)
	t.list = append(t.list, cmd)
	return nil
}

func (t *commandTable) remove(cmd *command) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.list = slices.DeleteFunc(t.list, func(other *command) bool { return other == cmd })
}

func (t *commandTable) all() []*command {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.list)
}

func (t *commandTable) find(id string) (*command, error) {
	for _, cmd := range t.all() {
		if cmd.id == id {
			return cmd, nil
		}
	}
	return nil, fmt.Errorf("there is no process %.64q; list_processes has the ids", id)
}

type runInput struct {
	Command string `json:"command" jsonschema:"a command line for sh"`
	Folder  string `json:"folder,omitempty" jsonschema:"where to run it; the work folder by default"`
	Stdin   string `json:"stdin,omitempty" jsonschema:"the command's input"`
	Seconds int    `json:"timeout_seconds,omitempty" jsonschema:"when to kill it; 120 by default, and 3600 at most"`
}

func (c *call) runCommand(ctx context.Context, in runInput) (string, error) {
	if in.Seconds < 0 || in.Seconds > maxSeconds {
		return "", fmt.Errorf("timeout_seconds must be from 1 to %d; run longer work with start_process", maxSeconds)
	}
	timeout := time.Duration(cmp.Or(in.Seconds, defaultSeconds)) * time.Second
	running, kill := context.WithTimeout(c.life, timeout+wakePatience)
	cmd := &command{line: abridge(in.Command), timeout: timeout, started: time.Now(), kill: kill, done: make(chan struct{})}
	if err := c.commands.add(cmd); err != nil {
		kill()
		return "", err
	}
	go func() {
		defer close(cmd.done)
		defer kill()
		stdout, stderr := cmd.output.writers()
		cmd.result, cmd.err = c.sandbox.Exec(running, client.Command{
			Args: []string{"sh", "-c", in.Command}, Dir: in.Folder, Timeout: timeout, Stdin: strings.NewReader(in.Stdin), Stdout: stdout, Stderr: stderr,
		})
	}()
	text, err := c.awaitCommand(ctx, cmd, time.Until(c.due))
	// Keep the command only if the model is about to get its id. That is not the case if the call was cancelled, or if
	// the command has already ended.
	if cancelled := errors.Is(ctx.Err(), context.Canceled); cancelled || !strings.HasPrefix(text, stillRunning) {
		kill()
		c.commands.remove(cmd)
	}
	return text, err
}

// stillRunning is the start of a tool result about a process that has not ended.
const stillRunning = "still running"

func (c *call) awaitCommand(ctx context.Context, cmd *command, wait time.Duration) (string, error) {
	c.watched.Store(&cmd.output)
	select {
	case <-cmd.done:
	case <-time.After(wait):
	case <-ctx.Done():
		return "", ctx.Err()
	}
	// Check whether the command has ended before taking its output. In the other order, the result could report the
	// exit code and miss the last output.
	ended := cmd.ended()
	written := cmd.output.take()
	var status string
	switch {
	case !ended:
		status = fmt.Sprintf("%s, as process %s. It is killed once it has run for %s. Use read_process to wait for it, or stop_process.",
			stillRunning, cmd.id, cmd.timeout)
	case errors.Is(cmd.err, context.Canceled):
		status = "killed"
	case cmd.err != nil:
		return written, cmd.err
	case cmd.result.TimedOut:
		status = fmt.Sprintf("exit code %d: killed after %s", cmd.result.ExitCode, cmd.timeout)
	default:
		status = describeExit(cmd.result)
	}
	failed := ended && cmd.result.ExitCode != 0
	return status + written + c.explainBlocked(ctx, outcome{cmd.line, written, failed, cmd.started}), nil
}
