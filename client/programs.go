package client

import (
	"context"
	"fmt"
	"net/url"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Programs sums up every process in a sandbox, however it was started.
type Programs struct {
	Count int
	// Names has the program names of the first few.
	Names []string
}

// Programs also counts what Processes does not list, such as a terminal's jobs and the template's own command.
func (s *Sandbox) Programs(ctx context.Context) (Programs, error) {
	query := url.Values{guestwire.ProcessesOnlyParam: {"true"}}
	activity, err := decode[guestwire.Activity](s.get(ctx, guestwire.ActivityPath, query))
	if err != nil {
		return Programs{}, fmt.Errorf("list the programs of sandbox %s: %w", s.displayName(), err)
	}
	return Programs{Count: activity.Processes, Names: activity.Commands}, nil
}
