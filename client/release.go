package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
)

// concurrentReleases keeps a large clean-up from crowding out other callers of the API server.
const concurrentReleases = 8

// ReleaseOptions says which sandboxes of one namespace to destroy. Set either Selector or All.
type ReleaseOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace string
	// Selector is as in ListOptions.
	Selector string
	// All takes every sandbox that List returns, whoever created it.
	All bool
}

// ReleaseMany destroys the sandboxes that List returns for the same selector, with their files, and returns those
// that it destroyed. It carries on past one that it cannot delete, and the error then names each of those.
func (c *Client) ReleaseMany(ctx context.Context, opts ReleaseOptions) ([]Info, error) {
	// An empty selector, as from an unset variable, must not mean everything.
	if opts.All == (strings.TrimSpace(opts.Selector) != "") {
		return nil, errors.New("give either a selector that is not empty, or ask for all the sandboxes")
	}
	infos, err := c.List(ctx, ListOptions{Namespace: opts.Namespace, Selector: opts.Selector})
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(concurrentReleases)
	failures := make([]error, len(infos))
	for i, info := range infos {
		group.Go(func() error {
			if failures[i] = ctx.Err(); failures[i] == nil {
				failures[i] = c.handleOf(info).Release(ctx)
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	var released []Info
	problems := []error{ctx.Err()}
	for i, failure := range failures {
		if failure == nil {
			released = append(released, infos[i])
		} else if !errors.Is(failure, ctx.Err()) {
			problems = append(problems, fmt.Errorf("release %s: %w", infos[i].Name, failure))
		}
	}
	return released, errors.Join(problems...)
}

// handleOf names the UID that was listed, so that a later sandbox of the same name is spared.
func (c *Client) handleOf(info Info) *Sandbox {
	sandbox := c.newHandle(info.Namespace, NoLease, 0)
	if sandbox.name, sandbox.uid = info.Sandbox, info.uid; info.claimed {
		sandbox.claim = info.Name
	}
	return sandbox
}
