package instance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/cgroup"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Remove stops the lab and deletes all it holds. A lab that isn't there is no error.
func (l *Lab) Remove(ctx context.Context) error {
	if err := l.halt(ctx); err != nil {
		return err
	}
	l.record = record{Node: node.Config{State: l.Node.State}}
	return errors.Join(os.RemoveAll(l.Node.State), os.RemoveAll(l.Dir))
}

// halt ends the node's PID 1, which takes every other process and all mounts with it.
// The kernel removes only empty cgroups, so success shows that nothing is left running.
func (l *Lab) halt(ctx context.Context) error {
	if l.alive() {
		if err := syscall.Kill(l.PID, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("stop the node (process %d): %w", l.PID, err)
		}
	}
	return run.Until(ctx, 3*time.Minute, func() error {
		if l.alive() {
			return fmt.Errorf("the node (process %d) is still running", l.PID)
		}
		return cgroup.Remove(l.Node.Cgroups...)
	})
}
