package podspec

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

func TestAWorkingDirGetsAVolumeUnlessSavedMemoryHadNone(t *testing.T) {
	sandbox := withGuest(api.GuestInject, corev1.Container{WorkingDir: "/app"})
	for name, c := range map[string]struct {
		contents               v1alpha1.SnapshotContents
		folders                map[string]string
		memory, volume, seeded bool
	}{
		"files of other folders": {contents: v1alpha1.ContentsFiles, folders: map[string]string{"a": "/a"}, volume: true, seeded: true},
		"files from no volume":   {contents: v1alpha1.ContentsFiles, folders: map[string]string{workFolderKey: "/app"}, volume: true},
		"memory with the volume": {contents: v1alpha1.ContentsMemoryAndFiles, folders: map[string]string{workVolume: "/app"}, memory: true, volume: true},
		"memory with no volume":  {contents: v1alpha1.ContentsMemoryAndFiles, folders: map[string]string{workFolderKey: "/app"}, memory: true},
		"memory in format 1":     {contents: v1alpha1.ContentsCheckpoint, memory: true},
	} {
		from := Restore{Snapshot: &v1alpha1.SandboxSnapshot{}, Memory: c.memory}
		from.Snapshot.Status.Origin = v1alpha1.SnapshotOrigin{Contents: c.contents, Folders: c.folders}
		pod, err := Settings{FileSleep: true}.BuildFrom(from, sandbox, &corev1.Namespace{}, Network{})
		if err != nil {
			t.Fatal(err)
		}
		volume := emptyDirNamed(&pod.Spec, workVolume) != nil
		seeded := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == seedName })
		if loses := CrashLosesFiles(sandbox, pod); volume != c.volume || seeded != c.seeded || loses == volume {
			t.Errorf("%s: volume %v, seeded %v, a crash loses files %v", name, volume, seeded, loses)
		}
	}
}
