//go:build linux

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/installer/internal/host"
	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
)

// undoInterval is the time between retries of a failed rollback. It is long because each retry may restart containerd.
const undoInterval = 10 * time.Minute

// pass reconciles the node once. It returns nil if there is nothing more to do. After an error, Run calls it again
// soon.
func (a *Agent) pass(ctx context.Context, node *corev1.Node) error {
	a.Settings.Runtime = node.Status.NodeInfo.ContainerRuntimeVersion
	wanted := a.wanted(node)
	if !wanted && node.Labels[api.LabelInstaller] == "" {
		return nil
	}
	// Set the installer's label before changing anything. The DaemonSet's node affinity matches that label, which keeps
	// this pod on the node until it has cleaned up.
	if node.Labels[api.LabelInstaller] == "" {
		if err := a.report(ctx, node, api.InstallerInstalling, "", false); err != nil {
			return err
		}
	}
	// The first install creates the link to the current gVisor version. With no link and no open journal, containerd is
	// unchanged. So clean up without inspecting the node, which may be the very thing that fails.
	if !wanted && runscdir.In(a.Settings.StateDir).Current() == "" && !host.Journal(a.Settings.StateDir).IsOpen() {
		return a.leave(ctx, node)
	}
	state, err := a.inspect(ctx)
	switch {
	case err != nil:
		return a.fail(ctx, node, err)
	case !wanted:
		return a.remove(ctx, node, state)
	case state.Obstacle != "":
		return a.fail(ctx, node, errors.New(state.Obstacle))
	case state.Current && usable(node):
		if err := a.report(ctx, node, api.InstallerReady, "", true); err != nil {
			return err
		}
		a.ready.Store(true)
		return errors.Join(a.endTurn(ctx), a.prune(ctx))
	}
	// The node's own tools may have regenerated containerd's config, as they do at each boot on EKS. Keep sending
	// sandboxes here only if the config still has the gVisor runtime.
	stillUsable := usable(node) && state.InForce
	if a.failure != nil {
		return errors.Join(a.report(ctx, node, api.InstallerFailed, a.failure.Error(), stillUsable), a.endTurn(ctx))
	}
	a.ready.Store(false)
	return a.install(ctx, node, stillUsable)
}

// inspect copies the programs to the node and returns the node's state. If a change was left unfinished, as by an
// earlier pod, it rolls that back first.
func (a *Agent) inspect(ctx context.Context) (host.State, error) {
	if err := a.place(); err != nil {
		return host.State{}, err
	}
	if host.Journal(a.Settings.StateDir).IsOpen() {
		if err := a.takeTurn(ctx); err != nil {
			return host.State{}, err
		}
		if time.Since(a.lastUndo) > undoInterval {
			_, a.undoFailure = a.step(ctx, host.Undo)
			a.lastUndo = time.Now()
		}
		if host.Journal(a.Settings.StateDir).IsOpen() {
			return host.State{}, cmp.Or(a.undoFailure, errors.New("a change is about to be rolled back"))
		}
	}
	return a.step(ctx, host.Inspect)
}

func (a *Agent) step(ctx context.Context, step host.Step) (host.State, error) {
	return a.onHost(ctx, host.Request{Step: step, Settings: a.Settings, Version: a.version, RunscFlags: a.RunscFlags})
}

func (a *Agent) install(ctx context.Context, node *corev1.Node, stillUsable bool) error {
	if err := a.takeTurn(ctx); err != nil {
		return errors.Join(err, a.report(ctx, node, api.InstallerInstalling, err.Error(), stillUsable))
	}
	if err := a.report(ctx, node, api.InstallerInstalling, "", stillUsable); err != nil {
		return err
	}
	slog.Info("installing gVisor", "runsc", a.version)
	_, err := a.step(ctx, host.Install)
	if err == nil {
		if err = a.prove(ctx, node); err != nil && ctx.Err() == nil {
			if _, undoErr := a.step(ctx, host.Undo); undoErr != nil {
				err = errors.Join(undoErr, err)
			} else {
				err = fmt.Errorf("the change was rolled back: %w", err)
			}
		}
	}
	if err != nil {
		a.failure = err
		return a.fail(ctx, node, err)
	}
	if err := host.Journal(a.Settings.StateDir).Close(); err != nil {
		return err
	}
	slog.Info("a pod has run in the new gVisor")
	err = errors.Join(a.report(ctx, node, api.InstallerReady, "", true), a.endTurn(ctx))
	a.ready.Store(err == nil)
	return err
}

func (a *Agent) remove(ctx context.Context, node *corev1.Node, state host.State) error {
	a.ready.Store(false)
	// Wait until the node has no gVisor pods. Without runsc, the kubelet could neither stop nor remove them.
	if count, err := a.sandboxes(); err != nil {
		return errors.Join(err, a.report(ctx, node, api.InstallerRemoving, err.Error(), false), a.endTurn(ctx))
	} else if count > 0 {
		waiting := fmt.Errorf("gVisor is removed once its %d pods have left; drain the node", count)
		return errors.Join(waiting, a.report(ctx, node, api.InstallerRemoving, waiting.Error(), false), a.endTurn(ctx))
	}
	if a.removalFailure != nil {
		return a.fail(ctx, node, a.removalFailure)
	}
	// Remove the node's gVisor label, and then wait one more pass. A pod that was scheduled just before that then has
	// time to start and be counted above.
	if usable(node) || node.Labels[api.LabelInstaller] != api.InstallerRemoving {
		return errors.Join(errors.New("gVisor is about to be removed"), a.report(ctx, node, api.InstallerRemoving, "", false))
	}
	if state.Configured {
		if err := a.takeTurn(ctx); err != nil {
			return err
		}
		if _, a.removalFailure = a.step(ctx, host.Remove); a.removalFailure != nil {
			return a.fail(ctx, node, a.removalFailure)
		}
	}
	return a.leave(ctx, node)
}

func (a *Agent) leave(ctx context.Context, node *corev1.Node) error {
	if err := errors.Join(a.clear(), a.endTurn(ctx)); err != nil {
		return err
	}
	slog.Info("gVisor is removed")
	a.failure = nil
	return a.report(ctx, node, "", "", false)
}

// fail reports a failure on the Node. While a rollback is unfinished it keeps the Lease, so that a fault which broke
// this node cannot go on to break another.
func (a *Agent) fail(ctx context.Context, node *corev1.Node, cause error) error {
	a.ready.Store(false)
	errs := []error{cause, a.report(ctx, node, api.InstallerFailed, cause.Error(), usable(node))}
	if !host.Journal(a.Settings.StateDir).IsOpen() {
		errs = append(errs, a.endTurn(ctx))
	}
	return errors.Join(errs...)
}
