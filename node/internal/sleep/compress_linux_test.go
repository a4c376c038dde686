package sleep

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

var longText = strings.Repeat("the same again ", 1<<16)

func (n *testNode) plainArchive(snapshot *v1alpha1.SandboxSnapshot) string {
	return filepath.Join(n.folder(string(snapshot.UID)), sleepwire.ArchiveName(guesttest.WorkKey))
}

func (n *testNode) awaitUsage(t *testing.T, wanted func(diskBytes, plainBytes int64) bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if diskBytes, plainBytes := n.usage.totals(); !wanted(diskBytes, plainBytes) {
			return fmt.Errorf("%d bytes take %d of the disk", plainBytes, diskBytes)
		}
		return nil
	})
}

func TestASmallSnapshotIsCompressedAtOnceAndWakesAnywhere(t *testing.T) {
	holder, sandbox := newNode(t), newSandbox(t)
	pod := holder.run(t, sandbox)
	pod.write(t, longText)
	snapshot := pod.save(t, v1alpha1.ContentsFiles, true)
	compressed := func(diskBytes, plainBytes int64) bool {
		return plainBytes == snapshot.Status.SizeBytes && diskBytes > 0 && diskBytes < plainBytes/10
	}
	holder.awaitUsage(t, compressed)
	holder.stop()
	holder.start(t)
	holder.lease(t)
	holder.awaitUsage(t, compressed)

	newNode(t).run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitFiles(t, longText)
	holder.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitFiles(t, longText)
	must(t, server.Client.Delete(t.Context(), snapshot))
	holder.awaitUsage(t, func(diskBytes, plainBytes int64) bool { return diskBytes == 0 && plainBytes == 0 })
}

func TestAFreshSnapshotIsReadAgainOnlyIfItsFolderHasChanged(t *testing.T) {
	node, sandbox := newNode(t), newSandbox(t)
	pod := node.run(t, sandbox)
	pod.write(t, strings.Repeat("x", smallBytes))
	snapshot := pod.save(t, v1alpha1.ContentsFiles, true)
	if _, fresh := node.stillVerified(identityOf(snapshot), snapshot.Status.Digest, snapshotdir.Archives); !fresh {
		t.Error("a snapshot that has just been sealed would be read again")
	}
	text, err := os.ReadFile(node.plainArchive(snapshot))
	must(t, err)
	text[len(text)/2]++
	must(t, os.WriteFile(node.plainArchive(snapshot), text, 0o600))
	node.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitAnswer(t, corev1.ConditionFalse, api.ReasonFilesLost, "corrupt")
}

func TestALargeSnapshotRestsFirstAndWaitsForRoomToExpand(t *testing.T) {
	node, sandbox := newNode(t), newSandbox(t)
	pod, text := node.run(t, sandbox), strings.Repeat("x", smallBytes)
	pod.write(t, text)
	snapshot := pod.save(t, v1alpha1.ContentsFiles, true)
	if wait, err := node.compress(t.Context(), string(snapshot.UID)); wait <= 0 || err != nil || !exists(node.plainArchive(snapshot)) {
		t.Fatalf("it did not rest: %v, %v", wait, err)
	}
	restart := func(minFreePercent int) {
		node.stop()
		node.Agent = &Agent{Node: node.Node, StateDir: node.StateDir, Limits: Limits{MinFreePercent: minFreePercent}, rest: 10 * time.Millisecond}
		node.start(t)
	}
	restart(0)
	awaitGone(t, node.plainArchive(snapshot))
	restart(200)
	woken := node.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name)
	woken.awaitAnswer(t, corev1.ConditionUnknown, api.ReasonSnapshotUnavailable, "minFreePercent")
	restart(0)
	await(t, woken.Pod, func() bool { return !awaitsRestore(woken.Pod) })
	woken.awaitFiles(t, text)
}

func TestFilesStayPlainWhileAPodRestoresFromThem(t *testing.T) {
	node, sandbox := newMemoryNode(t, "1", func(a *Agent) { a.rest = 10 * time.Millisecond }), newSandbox(t)
	pod := node.runSavable(t, sandbox)
	must(t, fill(filepath.Join(node.KubeletPods, sleepwire.EmptyDirPath(string(pod.UID), guesttest.WorkKey)), "zeros", 1<<20))
	snapshot := pod.save(t, v1alpha1.ContentsMemoryAndFiles, true)
	awaitGone(t, node.plainArchive(snapshot))

	files := node.filesOf(node.runRestored(t, sandbox, snapshot).Pod)
	awaitFile(t, files.Ticket)
	time.Sleep(2 * node.rest)
	if _, err := node.compress(t.Context(), string(snapshot.UID)); err != nil || !exists(node.plainArchive(snapshot)) {
		t.Fatalf("the wrapper's files are gone, or: %v", err)
	}
	must(t, files.Outcome.Write(sleepwire.Outcome{Restored: true}))
	awaitGone(t, node.plainArchive(snapshot))
}
