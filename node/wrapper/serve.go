//go:build linux

package wrapper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// exitKilled is the status of a container that was stopped before it had begun.
const exitKilled = 128 + int(syscall.SIGKILL)

// serve handles the shim's create, start, wait, kill or delete for a pod that can be saved or restored.
func (c *call) serve() error {
	// After a successful restore the pod is like any other: a container that exits restarts cold, with its files.
	outcome, _ := c.pod.Outcome.Read()
	restores := c.hint == sleepwire.HintRestore && !outcome.Restored
	if c.command == "kill" && !c.forcible() {
		c.leaveReaper()
	}
	switch held := c.pod.Hold.Exists(); {
	case c.command == "delete":
		// runsc still reports a paused sandbox as paused after it has died. Forcing is safe, because the shim deletes
		// only containers that have ended.
		c.rest = append([]string{"--force"}, c.rest...)
	case held && c.command == "kill" && c.forcible():
		return c.killSandbox()
	case held && c.command == "kill":
		return nil // The pod is being evicted, and has to last until its snapshot is safe.
	case held && c.command != "wait":
		return c.refuse(errors.New("this pod is saved, so starting it again would make a second copy"))
	case c.command == "create" && c.isSandbox:
		return c.createSandbox()
	case restores && c.command == "start":
		return c.deferStart()
	case c.command == "start" && c.isSandbox:
		return becomeRunsc(c.args(connectionFlags()...))
	case restores && c.command == "wait":
		if !c.awaitOutcome().Restored {
			_, err := fmt.Printf(`{"exitStatus":%d}`, exitKilled)
			return err
		}
	case restores && c.command == "kill":
		// If the sandbox was never restored there is nothing to kill, and the delete that follows cleans up.
		if outcome, err := c.settle(func() sleepwire.Outcome { return sleepwire.Outcome{} }); err != nil || !outcome.Restored {
			return err
		}
	}
	return becomeRunsc(c.args())
}

func (c *call) createSandbox() error {
	if err := c.pod.Sandbox.Write(sleepwire.Sandbox{ID: c.id(), Bundle: c.bundle, Flags: c.flags}); err != nil {
		return c.refuse(err)
	}
	if c.hint == sleepwire.HintRestore {
		// The specs of two pods always differ, so runsc must not reject that. The controller has compared the Sandbox
		// specs.
		return becomeRunsc(c.args("--restore-spec-validation=warning"))
	}
	return becomeRunsc(c.args())
}

// connectionFlags returns the flag that makes a sandbox's TCP sockets safe to save, if this runsc has it.
//
// By default, a checkpoint that leaves the sandbox running marks its outside connections to be closed by the restore.
// runsc deadlocks as it closes one that was still being opened. With the flag it tries to restore them instead, and
// closes them when it finds that the pod's address has changed. A start and a restore each set this anew.
//
// The flag has a cost: a socket that is restored in TIME_WAIT never frees its port. gVisor's source of December 2026 no
// longer has the wait that deadlocks. A runsc that new may do without the flag, but that has not been tested.
func connectionFlags() []string {
	const flag = "--allow-connected-on-save"
	if exec.Command("runsc", flag, "--version").Run() != nil {
		return nil
	}
	return []string{flag}
}

// deferStart reports the container as started, and leaves the restore to a background process that inherits the
// container's standard streams.
func (c *call) deferStart() error {
	if c.pod.Outcome.Exists() {
		return c.refuse(errors.New("the pod was not restored, and starting it now would hide that its files are missing"))
	}
	if c.isSandbox {
		return nil
	}
	// The restorer inherits the lock, so other calls can tell when it has died.
	alive, err := c.lockAlive()
	if err != nil {
		return c.refuse(err)
	}
	defer alive.Close()
	restorer := self(append([]string{commandRestore}, c.args()...)...)
	restorer.Stdin, restorer.Stdout, restorer.Stderr = os.Stdin, os.Stdout, os.Stderr
	restorer.ExtraFiles = []*os.File{alive}
	restorer.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return restorer.Start()
}

// self returns a command that runs this same binary, even if an upgrade has replaced its file.
func self(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{os.Args[0]}, args...)}
}
