package sleep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/runsc"
)

// saveMemory checkpoints a sandbox and, unless the checkpoint has them, archives its emptyDirs. It leaves it paused.
func (a *Agent) saveMemory(ctx context.Context, d *draft, filesApart bool) error {
	if a.Runtime == nil {
		return errors.New("its agent does not save memory. Set global.sleep.memory=true")
	}
	files := a.filesOf(d.pod)
	sandbox, err := files.Sandbox.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the pod was not started through paddock-wrapper. " +
			"Set binary_name in the gVisor shim's config, or remove the node's label " + api.LabelMemorySleep)
	}
	program, digestErr := a.Runtime.Digest(sandbox.ID)
	if err := cmp.Or(err, digestErr); err != nil {
		return err
	}
	d.manifest.Runsc, d.manifest.CPU = program, runsc.CPU()
	if err := a.noteExecs(ctx, d); err != nil {
		return err
	}
	var volumes []string
	if filesApart {
		volumes = emptyDirsOf(d.pod)
		if err := a.saveRootFolders(ctx, d, volumes); err != nil {
			return err
		}
	}
	if err := files.Hold.Write(d.hold); err != nil {
		return err
	}
	if err := a.Runtime.SetPaused(ctx, sandbox.ID, true); err != nil {
		return err
	}
	// The checkpoint is never cancelled, because the sandbox would keep writing with nothing to enforce the limit.
	checkpoint := func() error { return a.Runtime.Checkpoint(context.WithoutCancel(ctx), sandbox.ID, d.dir) }
	if err := d.limits.enforce(d.dir, checkpoint); err != nil {
		return err
	}
	// Archive the volumes after the checkpoint, which flushes the writes that gVisor had cached.
	for _, volume := range volumes {
		dir := filepath.Join(a.KubeletPods, sleepwire.EmptyDirPath(string(d.pod.UID), volume))
		if _, err := os.Stat(dir); err != nil {
			return fmt.Errorf("%w; set node.kubeletRoot to the kubelet's folder on the nodes", err)
		}
		if err := d.writeArchive(volume, func(w io.Writer) error { return foldertar.Pack(ctx, w, dir) }); err != nil {
			return err
		}
	}
	return nil
}

// noteExecs records whether the sandbox has exec'd processes, which gVisor kills on restore. It skips a sandbox that
// keeps running, which loses none, and one that is quarantined or held for an alert, which must not run again.
func (a *Agent) noteExecs(ctx context.Context, d *draft) error {
	if d.hold.Brief || d.quarantined || alertOf(a.filesOf(d.pod)).Exists() || len(keptFolders(d.pod)) == 0 {
		return nil
	}
	// A sandbox that an earlier try has paused cannot answer.
	if err := a.resume(ctx, a.filesOf(d.pod)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var activity guestwire.Activity
	guest, err := a.guestOf(d.pod)
	if err == nil {
		activity, err = guest.Processes(ctx)
	}
	if err != nil {
		// The memory can be saved without the guest, and failing the save would put all of it at risk.
		slog.Warn("saving a sandbox whose guest does not list its processes",
			"namespace", d.pod.Namespace, "pod", d.pod.Name, "error", err)
	}
	d.manifest.Processes = len(activity.Execs) > 0
	return nil
}

// saveRootFolders gets from the guest the kept folders that are on no volume. The checkpoint has them too, but a pod
// that starts without the memory needs the archives. The guest stays frozen, and thaws itself when it is restored.
func (a *Agent) saveRootFolders(ctx context.Context, d *draft, volumes []string) error {
	keys := slices.DeleteFunc(keptFolders(d.pod), func(key string) bool { return slices.Contains(volumes, key) })
	if len(keys) == 0 {
		return nil
	}
	guest, err := a.freeze(ctx, d)
	if err != nil {
		return err
	}
	return d.receive(ctx, guest, keys)
}

// emptyDirsOf returns the names of the emptyDirs that a pod's container mounts.
func emptyDirsOf(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		mountsIt := func(m corev1.VolumeMount) bool { return m.Name == volume.Name }
		if volume.EmptyDir != nil && slices.ContainsFunc(pod.Spec.Containers[0].VolumeMounts, mountsIt) {
			names = append(names, volume.Name)
		}
	}
	return names
}
