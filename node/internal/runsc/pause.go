package runsc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// markExtension names an empty file that exists from before a pause or resume until it is known to have worked.
	markExtension = ".changing"
	// A sandbox's kernel has stacksTimeout to send its stacks, which may take up maxStacksSize bytes.
	stacksTimeout, maxStacksSize = 30 * time.Second, 32 << 20
)

// SetPaused stops or continues every process of a sandbox. It does nothing to one that is that way already. Calls for
// one sandbox must not overlap.
//
// runsc records the new status only after it has acted, and it dies with the agent's container. Its record can
// therefore be wrong after a crash, and gVisor's kernel counts pauses: one too many stops the sandbox for good, and one
// resume too many crashes it. So each call leaves a mark until it is done, and a call that finds one corrects the
// record first.
func (r *Runtime) SetPaused(ctx context.Context, id string, paused bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	mark := filepath.Join(r.Root, sandboxFile(id, markExtension))
	if _, err := os.Stat(mark); err == nil {
		if err := r.correctStatus(id); err != nil {
			return fmt.Errorf("find out whether the sandbox is paused: %w", err)
		}
	}
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return err
	}
	// Cancelling would kill runsc, and could leave its record wrong in the same way as a crash.
	if err := r.pauseOrResume(context.WithoutCancel(ctx), id, paused); err != nil {
		return err
	}
	return os.Remove(mark)
}

func (r *Runtime) pauseOrResume(ctx context.Context, id string, paused bool) error {
	command := "resume"
	if paused {
		command = "pause"
	}
	// runsc fails if the sandbox is already in that state. Check for that only after a failure, because checking first
	// would double the time that a quarantine waits.
	_, refusal := r.run(ctx, command, id)
	if refusal == nil {
		return nil
	}
	output, err := r.run(ctx, "state", id)
	var state struct{ Status string }
	if err != nil || json.Unmarshal(output, &state) != nil || (state.Status == "paused") != paused {
		return refusal
	}
	return nil
}

// correctStatus makes runsc's record of whether a sandbox is paused agree with the sandbox's kernel.
func (r *Runtime) correctStatus(id string) error {
	stacks, err := r.stacks(id)
	if err != nil {
		return err
	}
	wrong, right := `"paused"`, `"running"`
	if allTasksAreStopped(stacks) {
		wrong, right = right, wrong
	}

	lock, err := os.Open(filepath.Join(r.Root, sandboxFile(id, ".lock")))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	path := filepath.Join(r.Root, stateFile(id))
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var state map[string]json.RawMessage
	if err := json.Unmarshal(text, &state); err != nil || string(state["status"]) != wrong {
		return err
	}
	state["status"] = json.RawMessage(right)
	if text, err = json.Marshal(state); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// stacks returns the stack of each goroutine in a sandbox's kernel, which has no call that says whether it is paused.
// `runsc debug --stacks` cannot fetch them, because it looks for the sandbox among the processes of its own container.
func (r *Runtime) stacks(id string) (string, error) {
	conn, err := net.Dial("unix", r.controlSocket(id))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(stacksTimeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, `{"method":"debug.Stacks","arg":{}}`); err != nil {
		return "", err
	}
	var reply struct {
		Success     bool
		Err, Result string
	}
	if err := json.NewDecoder(io.LimitReader(conn, maxStacksSize)).Decode(&reply); err != nil {
		return "", err
	}
	if !reply.Success {
		return "", fmt.Errorf("gVisor refused to send its stacks: %.400s", reply.Err)
	}
	return reply.Result, nil
}

// allTasksAreStopped reports whether a kernel's stacks show it paused. A signal stops a task in the same function, but
// no signal from inside the sandbox stops the first process of a container.
func allTasksAreStopped(stacks string) bool {
	tasks := strings.Count(stacks, "/kernel.(*Task).run(")
	return tasks > 0 && strings.Count(stacks, "/kernel.(*Task).doStop(") == tasks
}
