//go:build linux

package wrapper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// poll waits until done is true. It slows down with time, for pods that wait long.
func poll(done func() bool) {
	for began := time.Now(); !done(); {
		time.Sleep(min(5*time.Millisecond+time.Since(began)/200, time.Second))
	}
}

// over reports whether the restore has an outcome or the pod's state has been removed, so that waiting is pointless.
func (c *call) over() bool { return c.pod.Outcome.Exists() || !c.pod.Sandbox.Exists() }

func (c *call) awaitOutcome() sleepwire.Outcome {
	poll(func() bool { return c.over() || (!c.isSandbox && c.restorerGone()) })
	lost := sleepwire.Outcome{Error: "the process that restores the pod ended without an answer"}
	outcome, _ := c.settle(func() sleepwire.Outcome { return lost })
	return outcome
}

// lockAlive takes the file lock that the restorer process holds while it lives. It fails if the pod has a restorer.
func (c *call) lockAlive() (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(c.pod.Dir, "restorer.lock"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("the pod is being restored already: %w", err), file.Close())
	}
	return file, nil
}

func (c *call) restorerGone() bool {
	file, err := c.lockAlive()
	return err == nil && file.Close() == nil
}

// settle returns the pod's outcome, and calls decide under a file lock if there is none yet. This orders a kill and a
// restore: either the kill comes first and the restore never happens, or the kill waits for the restore.
func (c *call) settle(decide func() sleepwire.Outcome) (sleepwire.Outcome, error) {
	dir, err := os.Open(c.pod.Dir)
	if os.IsNotExist(err) {
		return sleepwire.Outcome{}, nil
	} else if err != nil {
		return sleepwire.Outcome{}, err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return sleepwire.Outcome{}, err
	}
	if c.pod.Outcome.Exists() {
		return c.pod.Outcome.Read()
	}
	outcome := decide()
	return outcome, c.pod.Outcome.Write(outcome)
}

// restore waits for the ticket and the fence, and then starts the pod's two containers from the snapshot.
func (c *call) restore() error {
	const aliveLock = 3
	syscall.CloseOnExec(aliveLock)
	// This asks runsc, so it comes before the ticket, where it adds no time to a wake into a waiting pod.
	flags := connectionFlags()
	sandbox, image, err := c.prepare()
	sandbox.Flags = append(sandbox.Flags, flags...)
	_, err = c.settle(func() sleepwire.Outcome {
		if err == nil {
			err = c.restoreInTime(sandbox, image)
		}
		if err != nil {
			return sleepwire.Outcome{Error: err.Error()}
		}
		return sleepwire.Outcome{Restored: true}
	})
	return err
}

// restoreTimeout is far longer than a restore takes, since runsc reads most of the memory after it has returned. It is
// a variable for the sake of tests.
var restoreTimeout = 5 * time.Minute

// restoreInTime restores both containers, and kills a sandbox in which runsc hangs. Such a sandbox would otherwise never
// wake, even with only its files, and its pod could not be deleted.
func (c *call) restoreInTime(sandbox sleepwire.Sandbox, image string) error {
	ctx, cancel := context.WithTimeout(context.Background(), restoreTimeout)
	defer cancel()
	err := restoreContainer(ctx, sandbox, image, false)
	if err == nil {
		err = restoreContainer(ctx, sleepwire.Sandbox{ID: c.id(), Bundle: c.bundle, Flags: c.flags}, image, true)
	}
	if err != nil && ctx.Err() != nil {
		return errors.Join(fmt.Errorf("runsc restore did not end within %v", restoreTimeout), c.killSandbox())
	}
	return err
}

// awaitTicket waits for the pod's ticket, and checks the fence in the meantime if the node agent asks. It returns the
// egress address that the check passed with, or "".
func (c *call) awaitTicket() (proven string, err error) {
	due := func() bool { return c.pod.Ticket.Exists() || c.over() }
	if err := c.pod.Bell.Await(func() bool { return due() || c.pod.Fence.Exists() }); err != nil || due() {
		return "", err
	}
	sandbox, err := c.pod.Sandbox.Read()
	if err != nil {
		return "", err
	}
	if proven, err = c.pod.Fence.Read(); err != nil {
		return "", err
	}
	if err := c.awaitFence(sandbox, proven); err != nil {
		return "", err
	}
	return proven, c.pod.Bell.Await(due)
}

// prepare returns without an error only once the files are in place and the fence holds, or the pod has been stopped.
func (c *call) prepare() (sandbox sleepwire.Sandbox, image string, err error) {
	proven, err := c.awaitTicket()
	if err != nil {
		return sandbox, "", err
	}
	ticket, err := c.pod.Ticket.Read()
	if err != nil {
		return sandbox, "", err
	}
	if !sleepwire.IsUID(ticket.Snapshot) {
		return sandbox, "", fmt.Errorf("the ticket names %q, which is no snapshot", ticket.Snapshot)
	}
	image = filepath.Join(c.stateDir, sleepwire.SnapshotsDir, ticket.Snapshot)
	if err := c.fillEmptyDirs(image); err != nil {
		return sandbox, "", err
	}
	if sandbox, err = c.pod.Sandbox.Read(); err == nil && ticket.Egress != "" && ticket.Egress != proven {
		err = c.awaitFence(sandbox, ticket.Egress)
	}
	return sandbox, image, err
}

func restoreContainer(ctx context.Context, container sleepwire.Sandbox, image string, withStreams bool) error {
	// In the background, so that the sandbox answers while its memory is still being read.
	args := []string{"restore", "--detach", "--background", "--image-path=" + image, "--bundle=" + container.Bundle, container.ID}
	cmd := exec.CommandContext(ctx, "runsc", slices.Concat(container.Flags, args)...)
	if withStreams {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("runsc restore: %.500s", cmp.Or(lastError(container.Flags), err.Error()))
	}
	return nil
}
