package sleep

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/runsc"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// fakeRunsc keeps a sandbox's status in a file, and fails a checkpoint of one that is not paused.
const fakeRunsc = `#!/bin/sh
root=${1#--root=}
case $2 in
state) echo "{\"status\": \"$(cat "$root/status")\"}" ;;
pause) echo paused >"$root/status" ;;
resume) echo running | tee "$root/resumed" >"$root/status" ;;
checkpoint) grep -q paused "$root/status" && echo memory >"${5#--image-path=}/pages.img" ;;
esac
`

func newMemoryNode(t *testing.T, version string, settings ...func(*Agent)) *testNode {
	root := t.TempDir()
	runtime := &runsc.Runtime{Path: filepath.Join(root, "runsc"), Root: root}
	must(t, os.WriteFile(runtime.Path, []byte(fakeRunsc+"# "+version), 0o700))
	return newNode(t, append(settings, func(a *Agent) { a.Runtime, a.KubeletPods = runtime, t.TempDir() })...)
}

// runSavable starts a pod with no guest, and with a file in its emptyDir.
func (n *testNode) runSavable(t *testing.T, sandbox *agents.Sandbox) *testPod {
	pod := n.run(t, sandbox, sleepwire.AnnotationFolders, "", sleepwire.AnnotationHint, sleepwire.HintSavable)
	uid := string(pod.UID)
	dir := filepath.Join(n.KubeletPods, sleepwire.EmptyDirPath(uid, guesttest.WorkKey))
	must(t, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "notes"), []byte("on the host"), 0o600),
		os.WriteFile(filepath.Join(n.Runtime.Root, uid+"_sandbox:"+uid+".state"), nil, 0o600))
	return pod
}

func (n *testNode) runRestored(t *testing.T, sandbox *agents.Sandbox, from *v1alpha1.SandboxSnapshot) *testPod {
	return n.run(t, sandbox, sleepwire.AnnotationFolders, "", sleepwire.AnnotationHint, sleepwire.HintRestore, sleepwire.AnnotationRestore, from.Name)
}

func (n *testNode) paused() bool {
	status, _ := os.ReadFile(filepath.Join(n.Runtime.Root, "status"))
	return strings.HasPrefix(string(status), "paused")
}

func awaitFile[T any](t *testing.T, file sleepwire.File[T]) {
	t.Helper()
	testenv.Eventually(t, func() error {
		_, err := file.Read()
		return err
	})
}

func TestMemoryWakesOnceAndItsFilesAnyNumberOfTimes(t *testing.T) {
	holder, other, sandbox := newMemoryNode(t, "1"), newMemoryNode(t, "1"), newSandbox(t)
	pod := holder.runSavable(t, sandbox)
	if pod.save(t, v1alpha1.ContentsMemoryAndFiles, false); holder.paused() {
		t.Error("a fork's snapshot left the sandbox paused")
	}
	snapshot := pod.save(t, v1alpha1.ContentsMemoryAndFiles, true)
	if _, advert, _ := sleepwire.ReadAdvert(other.lease(t)); !holder.paused() || advert.Runtime.Runsc == "" || snapshot.Status.Runtime != advert.Runtime {
		t.Errorf("paused is %v, and the snapshot needs %+v of %+v", holder.paused(), snapshot.Status.Runtime, advert.Runtime)
	}
	must(t, server.Client.Delete(t.Context(), pod.Pod))
	change(t, pod.Pod, false, func() { pod.Annotations[sleepwire.AnnotationDismissed] = "true" })
	awaitFile(t, holder.filesOf(pod.Pod).Dismissed)

	wake := func(outcome sleepwire.Outcome) *testPod {
		pod := other.runRestored(t, sandbox, snapshot)
		awaitFile(t, other.filesOf(pod.Pod).Ticket)
		await(t, snapshot, func() bool { return snapshot.Status.UsedBy == pod.UID && snapshot.Status.UsedOn == other.Node })
		must(t, other.filesOf(pod.Pod).Outcome.Write(outcome))
		return pod
	}
	wake(sleepwire.Outcome{}).awaitAnswer(t, corev1.ConditionFalse, sleepwire.ReasonInterrupted, "")
	wake(sleepwire.Outcome{Restored: true}).awaitAnswer(t, corev1.ConditionTrue, api.ReasonRestored, "")
	holder.runRestored(t, sandbox, snapshot).awaitAnswer(t, corev1.ConditionFalse, api.ReasonMemoryLost, "already woken")
	newNode(t).run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitFiles(t, "on the host")
}

func TestFilesOutliveDamagedMemory(t *testing.T) {
	holder, other, sandbox := newMemoryNode(t, "1"), newMemoryNode(t, "1"), newSandbox(t)
	snapshot := holder.runSavable(t, sandbox).save(t, v1alpha1.ContentsMemoryAndFiles, true)
	must(t, os.Remove(filepath.Join(holder.folder(string(snapshot.UID)), "pages.img")))
	holder.runRestored(t, sandbox, snapshot).awaitAnswer(t, corev1.ConditionFalse, api.ReasonMemoryLost, "pages.img is missing")
	move(t, snapshot, other)
	other.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitFiles(t, "on the host")
}

func TestAFolderOnNoVolumeComesFromTheGuest(t *testing.T) {
	node := newMemoryNode(t, "1")
	pod := node.run(t, newSandbox(t), sleepwire.AnnotationHint, sleepwire.HintSavable)
	must(t, os.MkdirAll(filepath.Join(node.KubeletPods, sleepwire.EmptyDirPath(string(pod.UID), guesttest.WorkKey)), 0o700))
	snapshot := pod.save(t, v1alpha1.ContentsMemoryAndFiles, false)
	manifest, _, err := snapshotdir.Read(node.folder(string(snapshot.UID)))
	if len(manifest.FilesOf(snapshotdir.Archives)) != 2 || manifest.Format != 2 || pod.frozen(t) {
		t.Errorf("got %+v, %v, and frozen is %v", manifest, err, pod.frozen(t))
	}
}

func TestACheckpointAloneIsKeptUntilANodeCanRestoreIt(t *testing.T) {
	holder, newer, sandbox := newMemoryNode(t, "1"), newMemoryNode(t, "2"), newSandbox(t)
	snapshot := holder.runSavable(t, sandbox).save(t, v1alpha1.ContentsCheckpoint, true)
	if manifest, _, err := snapshotdir.Read(holder.folder(string(snapshot.UID))); manifest.Format != 1 || len(manifest.Files) != 1 {
		t.Errorf("got %+v, %v", manifest, err)
	}
	needs := snapshot.Status.Runtime
	change(t, snapshot, true, func() { snapshot.Status.Image, snapshot.Status.Runtime = "", v1alpha1.RestoreRuntime{} })
	await(t, snapshot, func() bool { return snapshot.Status.Image == imageID && snapshot.Status.Runtime == needs })

	newer.runRestored(t, sandbox, snapshot).awaitAnswer(t, corev1.ConditionUnknown, api.ReasonSnapshotUnavailable, "another runsc")
	newNode(t).runRestored(t, sandbox, snapshot).awaitAnswer(t, corev1.ConditionUnknown, api.ReasonSnapshotUnavailable, "paddock-wrapper")
	awaitFile(t, holder.filesOf(holder.runRestored(t, sandbox, snapshot).Pod).Ticket)
}

func TestAFailedCheckpointResumesTheSandbox(t *testing.T) {
	node := newMemoryNode(t, "1")
	pod := node.runSavable(t, newSandbox(t))
	must(t, os.RemoveAll(filepath.Join(node.KubeletPods, string(pod.UID))))
	snapshot := pod.ask(t, v1alpha1.ContentsMemoryAndFiles, true)
	await(t, snapshot, func() bool { return snapshot.Status.Conditions[0].Reason != api.ReasonSaving })
	if expect(t, "a missing emptyDir", errors.New(snapshot.Status.Conditions[0].Message), "node.kubeletRoot"); node.paused() {
		t.Error("the sandbox is still paused")
	}
}
