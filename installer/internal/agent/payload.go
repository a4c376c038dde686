//go:build linux

package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/installer/internal/host"
	"github.com/paddock-sandbox/paddock/installer/internal/journal"
	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
)

const pruneInterval = time.Hour

// place copies the programs from this pod's image to the node. Sandboxes do not use the new gVisor version until the
// "current" link points to its folder.
func (a *Agent) place() error {
	if a.version != "" {
		return nil
	}
	runsc, err := os.ReadFile(filepath.Join(a.Payload, "runsc"))
	if err != nil {
		return err
	}
	state, version := a.Settings.StateDir, fmt.Sprintf("%x", sha256.Sum256(runsc))
	if err := os.Chmod(state, 0o700); err != nil {
		return err
	}
	for _, target := range []string{
		runscdir.In(state).Path(version, "containerd-shim-runsc-v1"), runscdir.In(state).Path(version, "runsc"),
		filepath.Join(state, "bin", "paddock-wrapper"), host.Program(state),
	} {
		program, err := os.ReadFile(filepath.Join(a.Payload, filepath.Base(target)))
		if there, _ := os.ReadFile(target); err == nil && !bytes.Equal(there, program) {
			err = journal.Write(target, program, 0o755)
		}
		if err != nil {
			return err
		}
	}
	a.version = version
	return nil
}

// clear removes what place has put on the node. It leaves the wrapper, which the node agent installs too.
func (a *Agent) clear() error {
	a.version = ""
	return errors.Join(os.RemoveAll(string(runscdir.In(a.Settings.StateDir))), os.RemoveAll(host.Program(a.Settings.StateDir)))
}

// sandboxes counts the gVisor pods on the node, from runsc's state files.
func (a *Agent) sandboxes() (count int, err error) {
	entries, err := os.ReadDir(a.RunscRoot)
	if err != nil && !errors.Is(err, os.ErrNotExist) { // runsc creates the folder for its first pod.
		return 0, fmt.Errorf("count the node's gVisor pods: %w", err)
	}
	for _, entry := range entries {
		if id, _, _ := strings.Cut(entry.Name(), "_"); entry.Name() == id+"_sandbox:"+id+".state" {
			count++
		}
	}
	return count, nil
}

// prune removes each older gVisor that no sandbox on the node runs on, and no snapshot in the cluster needs.
func (a *Agent) prune(ctx context.Context) error {
	versions := runscdir.In(a.Settings.StateDir)
	needed := append(versions.Pinned(a.RunscRoot), a.version, versions.Current())
	unneeded := func() []string {
		return slices.DeleteFunc(versions.Versions(), func(version string) bool { return slices.Contains(needed, version) })
	}
	// Prune at most once per pruneInterval, because it lists every snapshot in the cluster.
	if len(unneeded()) == 0 || time.Since(a.lastPrune) < pruneInterval {
		return nil
	}
	a.lastPrune = time.Now()
	// At any moment a sandbox is running, or has a snapshot, or both. The versions in use are read both before and
	// after listing the snapshots, so a sandbox that sleeps or wakes meanwhile is not missed.
	var snapshots v1alpha1.SandboxSnapshotList
	if err := a.kube.List(ctx, &snapshots); err != nil {
		return err
	}
	for _, snapshot := range snapshots.Items {
		needed = append(needed, strings.TrimPrefix(snapshot.Status.Runtime.Runsc, runscdir.DigestPrefix))
	}
	needed = append(needed, versions.Pinned(a.RunscRoot)...)
	var errs []error
	for _, version := range unneeded() {
		slog.Info("removing a gVisor that nothing needs any more", "runsc", version)
		errs = append(errs, os.RemoveAll(versions.Path(version)))
	}
	return errors.Join(errs...)
}
