//go:build linux

package wrapper

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/runtime/fencecheck"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// awaitFence runs the guest's fence check from the pod's network, which gVisor has not yet taken
// over. It never gives up, since that would cost the sandbox its memory.
func (c *call) awaitFence(sandbox sleepwire.Sandbox, egress string) error {
	root := &call{flags: sandbox.Flags, rest: []string{sandbox.ID}}
	if !root.readBundle() || root.network == "" {
		return errors.New("the pod has no network of its own")
	}
	for !c.over() {
		var complaint strings.Builder
		check := self(commandFence, egress, c.podUID)
		check.Stderr = &complaint
		err := c.runIn(root.network, check)
		if _, failed := errors.AsType[*exec.ExitError](err); !failed {
			return errors.Join(err, c.pod.Unfenced.Remove())
		}
		if !c.over() {
			_ = c.pod.Unfenced.Write(strings.TrimSpace(complaint.String())) // Only the report is lost.
			time.Sleep(time.Second)
		}
	}
	return errors.New("the pod was stopped")
}

// runIn runs a command in a network namespace, and kills it if the pod is stopped.
func (c *call) runIn(network string, cmd *exec.Cmd) error {
	namespace, err := os.Open(network)
	if err != nil {
		return err
	}
	defer namespace.Close()
	ended := make(chan error, 1)
	started := make(chan *os.Process, 1)
	go func() {
		// Never unlocked, so the thread that changed its namespace runs nothing else.
		runtime.LockOSThread()
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			err = cmd.Start()
		}
		if started <- cmd.Process; err == nil {
			err = cmd.Wait()
		}
		ended <- err
	}()
	for process := <-started; ; {
		select {
		case err := <-ended:
			return err
		case <-time.After(200 * time.Millisecond):
			if process != nil && c.over() {
				_ = process.Kill()
			}
		}
	}
}

func proveFence(egress, podUID string) error {
	address, err := netip.ParseAddr(egress)
	if err != nil {
		return fmt.Errorf("the ticket's address of egress: %w", err)
	}
	return fencecheck.New(address, podUID).Await(context.Background(), fencecheck.Timeout)
}
