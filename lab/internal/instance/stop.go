package instance

import (
	"context"
	"errors"
	"os"

	"github.com/paddock-sandbox/paddock/lab/internal/cgroup"
)

// Remove stops the lab and deletes all it holds. A lab that isn't there is no error.
func (l *Lab) Remove(ctx context.Context) error {
	if err := l.haltAll(ctx); err != nil {
		return err
	}
	l.forget()
	return errors.Join(os.RemoveAll(l.Node.State), os.RemoveAll(l.Dir))
}

func (l *Lab) haltAll(ctx context.Context) error {
	var failures []error
	for _, m := range l.machines() {
		failures = append(failures, m.halt(ctx))
	}
	return errors.Join(append(failures, cgroup.Remove(l.Cgroups...))...)
}
