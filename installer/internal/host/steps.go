//go:build linux

package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/paddock-sandbox/paddock/installer/internal/containerd"
	"github.com/paddock-sandbox/paddock/installer/internal/journal"
	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
)

func (r Request) take(ctx context.Context) (State, error) {
	if r.Step == Undo {
		return State{}, r.undo(ctx)
	}
	plan, err := containerd.NewPlan(r.Settings)
	if err != nil {
		return State{}, err
	}
	additions, err := plan.Without.Differences()
	if err != nil {
		return State{}, err
	}
	maps.Copy(plan.With, r.gvisorFiles(plan))
	missing, err := plan.With.Differences()
	if err != nil {
		return State{}, err
	}
	switch r.Step {
	case Install:
		if plan.Obstacle != nil {
			return State{}, plan.Obstacle
		}
		return State{}, r.change(ctx, missing)
	case Remove:
		return State{}, r.remove(ctx, additions)
	}
	state := State{Configured: len(additions) > 0, InForce: plan.InForce, Current: len(missing) == 0}
	if plan.Obstacle != nil {
		state.Obstacle = plan.Obstacle.Error()
	}
	return state, nil
}

// gvisorFiles returns the shim's config and the link to the current gVisor version. They are read each time a sandbox
// starts, so changing them needs no restart of containerd.
func (r Request) gvisorFiles(plan *containerd.Plan) journal.Files {
	// Without systemd-cgroup, runsc may put a sandbox outside its pod's cgroup, and so outside its limits.
	flags := map[string]string{"systemd-cgroup": strconv.FormatBool(plan.SystemdCgroups)}
	maps.Copy(flags, r.RunscFlags)
	// Strings cannot fail to encode.
	shim, _ := toml.Marshal(struct {
		Binary string            `toml:"binary_name"`
		Flags  map[string]string `toml:"runsc_config"`
	}{filepath.Join(r.Settings.StateDir, "bin", "paddock-wrapper"), flags})
	return journal.Files{
		containerd.ShimConfig(r.Settings.StateDir):     {Data: shim},
		runscdir.In(r.Settings.StateDir).CurrentLink(): {Link: r.Version},
	}
}

func (r Request) needRestart(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return !strings.HasPrefix(path, string(runscdir.In(r.Settings.StateDir))+"/") })
}

// change writes the files and restarts containerd. If that fails, it puts everything back.
func (r Request) change(ctx context.Context, files journal.Files) error {
	service, err := containerd.Find(ctx, r.Settings)
	if err != nil {
		return err
	}
	// Check that containerd answers before changing anything. Otherwise a wrong socket path would look like a broken
	// config, and cause two needless restarts.
	if err := service.Check(ctx); err != nil {
		return fmt.Errorf("containerd does not answer, so nothing was changed; check global.installer.containerd.socket: %w", err)
	}
	record := Journal(r.Settings.StateDir)
	if record.IsOpen() {
		return errors.New("an earlier change has not been rolled back")
	}
	if err := record.Apply(files); err != nil {
		// containerd has not loaded the new files, so undoing them needs no restart.
		if _, undoErr := record.Undo(); undoErr == nil {
			err = errors.Join(err, record.Close())
		}
		return fmt.Errorf("containerd's files cannot be written: %w", err)
	}
	if !r.needRestart(slices.Collect(maps.Keys(files))) {
		return nil
	}
	if err = service.Restart(ctx); err == nil {
		return nil
	}
	if undoErr := r.undo(ctx); undoErr != nil {
		return errors.Join(undoErr, err)
	}
	return fmt.Errorf("the change was rolled back: %w", err)
}

// undo rolls back the journal's change. It closes the journal only once containerd works again.
func (r Request) undo(ctx context.Context) error {
	record := Journal(r.Settings.StateDir)
	paths, err := record.Undo()
	service, findErr := containerd.Find(ctx, r.Settings)
	// If no file had to be restored, an earlier attempt or the operator has already done that. containerd then needs a
	// restart only if it does not answer.
	if err = errors.Join(err, findErr); err == nil && (r.needRestart(paths) || service.Check(ctx) != nil) {
		err = service.Restart(ctx)
	}
	if err != nil {
		return fmt.Errorf("the rollback has failed: %w", err)
	}
	return record.Close()
}

func (r Request) remove(ctx context.Context, files journal.Files) error {
	if err := r.change(ctx, files); err != nil {
		return err
	}
	for path := range files {
		if folder := filepath.Dir(path); filepath.Base(folder) == containerd.OwnFolder {
			_ = os.Remove(folder) // It stays if someone else has put a file there.
		}
	}
	return Journal(r.Settings.StateDir).Close()
}
