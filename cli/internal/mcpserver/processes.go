package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/client"
)

const (
	// glance is the shortest wait for a background process. It is long enough to get the output so far, and to catch a
	// server that fails at startup.
	glance = time.Second
	// stopPatience is how long a background process has between SIGTERM and SIGKILL.
	stopPatience = 3 * time.Second
	// maxOffsets limits the size of readOffsets. It is well above the 64 background processes that a guest keeps.
	maxOffsets = 1024
)

// readOffsets remembers how much of each background process's output the model has seen.
type readOffsets struct {
	mu   sync.Mutex
	byID map[string]int64
}

func (r *readOffsets) get(id string) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id]
}

// advance records how far the model has read a process's output. When the map is full it is cleared, which at worst
// shows the model some output twice.
func (r *readOffsets) advance(id string, offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil || len(r.byID) >= maxOffsets {
		r.byID = map[string]int64{}
	}
	r.byID[id] = max(r.byID[id], offset)
}

type startInput struct {
	Command string `json:"command" jsonschema:"a command line for sh, without a final &"`
	Folder  string `json:"folder,omitempty" jsonschema:"where to run it; the work folder by default"`
}

func (c *call) startProcess(ctx context.Context, in startInput) (string, error) {
	process, err := c.sandbox.Start(ctx, client.Command{Args: []string{"sh", "-c", in.Command}, Dir: in.Folder})
	if err != nil {
		return "", err
	}
	started := "started process " + process.ID()
	text, err := c.awaitProcess(ctx, process, glance)
	if err != nil {
		// The process has started, so the model needs its id whatever went wrong since.
		return fmt.Sprintf("%s, but could not read its output: %s%s", started, abridge(err.Error()), text), nil
	}
	return started + "\n" + text, nil
}

type readProcessInput struct {
	ID      string `json:"id" jsonschema:"from start_process, run_command or list_processes"`
	Seconds int    `json:"wait_seconds,omitempty" jsonschema:"how long to wait for it to end; by default 1 for a process of start_process, and otherwise as long as a call may"`
}

func (c *call) readProcess(ctx context.Context, in readProcessInput) (string, error) {
	if in.Seconds < 0 || in.Seconds > maxSeconds {
		return "", fmt.Errorf("wait_seconds must be from 1 to %d", maxSeconds)
	}
	wait, left := time.Duration(in.Seconds)*time.Second, time.Until(c.due)
	if !strings.HasPrefix(in.ID, commandPrefix) {
		return c.awaitProcess(ctx, c.sandbox.Process(in.ID), max(min(wait, left), glance))
	}
	cmd, err := c.commands.find(in.ID)
	if err != nil {
		return "", err
	}
	return c.awaitCommand(ctx, cmd, min(cmp.Or(wait, left), left))
}

func (c *call) awaitProcess(ctx context.Context, process *client.Process, wait time.Duration) (string, error) {
	var unread output
	c.watched.Store(&unread)
	stdout, stderr := unread.writers()
	offset := c.offsets.get(process.ID())
	read, err := process.Read(ctx, offset, wait, stdout, stderr)
	written := unread.take()
	if read.Skipped > 0 {
		written = fmt.Sprintf("\n\n[%d earlier bytes are no longer kept: send long output to a file]%s", read.Skipped, written)
	}
	// The model never sees the answer to a call that was cancelled, so that output stays unread.
	if !errors.Is(ctx.Err(), context.Canceled) && read.Next > offset {
		c.offsets.advance(process.ID(), read.Next)
	}
	switch {
	case errors.Is(err, client.ErrConnectionLost):
		return written, errors.New("lost the connection to the sandbox, which does not end the process; read it again")
	case errors.Is(err, context.DeadlineExceeded) && read.Next > offset:
		// Waking the sandbox used part of the call's time, so the deadline cut the wait short. Report the output that
		// was read, and no error.
	case err != nil:
		return written, err
	}
	status, failed := stillRunning, false
	if read.Result != nil {
		status, failed = describeExit(*read.Result), read.Result.ExitCode != 0 && read.Result.Signal == 0
	}
	return status + written + c.explainBlocked(ctx, outcome{output: written, failed: failed}), nil
}

type stopInput struct {
	ID string `json:"id" jsonschema:"from start_process, run_command or list_processes"`
}

func (c *call) stopProcess(ctx context.Context, in stopInput) (string, error) {
	if strings.HasPrefix(in.ID, commandPrefix) {
		cmd, err := c.commands.find(in.ID)
		if err != nil {
			return "", err
		}
		cmd.kill()
		return c.awaitCommand(ctx, cmd, stopPatience)
	}
	process := c.sandbox.Process(in.ID)
	if err := process.Signal(ctx, client.SIGTERM); err != nil {
		return "", err
	}
	read, err := process.Read(ctx, c.offsets.get(in.ID), stopPatience, nil, nil)
	if err == nil && read.Result == nil {
		err = process.Kill(ctx)
	}
	if err != nil {
		return "", err
	}
	return c.awaitProcess(ctx, process, stopPatience)
}

func (c *call) listProcesses(ctx context.Context, _ struct{}) (string, error) {
	processes, err := c.sandbox.Processes(ctx)
	if err != nil {
		return "", err
	}
	var listing ends
	for _, process := range processes {
		state, args := "running", process.Args
		if process.Result != nil {
			state = fmt.Sprintf("exit code %d", process.Result.ExitCode)
		}
		if len(args) == 3 && args[0] == "sh" && args[1] == "-c" {
			args = args[2:]
		}
		fmt.Fprintf(&listing, "%.64s, %s: %.200q\n", process.ID, state, strings.Join(args, " "))
	}
	for _, cmd := range c.commands.all() {
		state := "running"
		if ended := cmd.ended(); ended && cmd.err == nil {
			state = fmt.Sprintf("exit code %d", cmd.result.ExitCode)
		} else if ended {
			state = "ended"
		}
		fmt.Fprintf(&listing, "%s, %s: %.200q\n", cmd.id, state, cmd.line)
	}
	return cmp.Or(listing.String(), "[none]"), nil
}
