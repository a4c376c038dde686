//go:build linux

package wrapper

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// forcible reports whether a kill's signal, which the shim writes last and as a number, is SIGKILL.
func (c *call) forcible() bool { return c.rest[len(c.rest)-1] == "9" }

// leaveReaper starts a background process that kills the sandbox when the node agent asks, since the agent cannot see
// the host's processes. The kubelet sends its signal only once, and then waits out a grace period long enough for a
// save.
func (c *call) leaveReaper() {
	reaper := self(append([]string{commandReap}, c.args()...)...)
	reaper.Dir, reaper.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	_ = reaper.Start() // Without it, the pod ends when its grace period does.
}

// reap kills the sandbox if node dismisses it before the container has ended.
func (c *call) reap() error {
	poll(func() bool {
		_, err := os.Stat(c.bundle)
		return err != nil || c.pod.Dismissed.Exists()
	})
	if !c.pod.Dismissed.Exists() {
		return nil
	}
	return c.killSandbox()
}

// killSandbox ends the whole sandbox. Signals do not reach a paused one, and it must not run again.
func (c *call) killSandbox() error {
	sandbox, err := c.pod.Sandbox.Read()
	if err != nil {
		return err
	}
	// The shim has runsc write the sandbox's PID into each container's bundle. `runsc state` would give it too, but
	// leaves a lock file behind if it runs while the shim deletes the sandbox.
	text, _ := os.ReadFile(filepath.Join(c.bundle, "init.pid"))
	pid, err := strconv.Atoi(string(text))
	if err != nil || pid <= 1 {
		return nil // It is gone already.
	}
	// The sandbox may have died, and its PID may belong to another process by now.
	process, err := os.FindProcess(pid)
	if err != nil || !isSandboxProcess(pid, sandbox.ID) {
		return nil
	}
	if err := process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func isSandboxProcess(pid int, id string) bool {
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return bytes.Contains(commandLine, []byte("\x00"+id+"\x00"))
}
