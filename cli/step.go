package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

// stepFlags are shared by the commands that ask the controller for something and wait for it.
type stepFlags struct {
	cluster *clusterFlags
	output  outputFlag
	timeout time.Duration
}

// step is what such a command works with: the cluster, and a function that reports progress.
type step struct {
	*cluster
	report func(client.ClaimStatus)
}

func (f *stepFlags) register(cmd *cobra.Command) {
	f.output.register(cmd)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 3*time.Minute, "how long to wait")
}

// await connects to the cluster and runs work under --timeout. Meanwhile it prints "waiting for " followed by what.
func (f *stepFlags) await(cmd *cobra.Command, what string, work func(context.Context, step) error) error {
	if f.timeout <= 0 {
		return errors.New("--timeout must be more than zero")
	}
	cluster, err := f.cluster.connect(cmd)
	if err != nil {
		return err
	}
	defer cluster.client.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	report, stop := showWaiting(cmd, what, &client.ClaimStatus{})
	err = work(ctx, step{cluster, report})
	stop()
	if err == nil {
		return nil
	}
	failure := &exitError{code: exitOwnFailure, message: oneLine(err.Error())}
	if signalled, ok := errors.AsType[*exitError](context.Cause(cmd.Context())); ok {
		failure.code = signalled.code
	} else if ctx.Err() != nil {
		failure.message = fmt.Sprintf("gave up at --timeout %s: %s", f.timeout, failure.message)
	}
	return failure
}

// sandboxJSON identifies a sandbox in -o json. Name is what other commands take.
type sandboxJSON struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Sandbox   string `json:"sandbox"`
}

func identify(sandbox *client.Sandbox) sandboxJSON {
	return sandboxJSON{Name: cmp.Or(sandbox.ClaimName(), sandbox.Name()), Namespace: sandbox.Namespace(), Sandbox: sandbox.Name()}
}
