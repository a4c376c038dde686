package podspec

import (
	"fmt"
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

func TestAWorkingDirIsPreparedForItsUser(t *testing.T) {
	const volumes = `volumes: [{name: a, emptyDir: {}}, {name: bare}, {name: disk, persistentVolumeClaim: {claimName: c}},
		{name: locked, persistentVolumeClaim: {claimName: c, readOnly: true}}, {name: config, configMap: {name: c}}]`
	// Each answer has the init container's arguments, and the volume and subPath that it mounts.
	for container, want := range map[string]string{
		"":                 "",
		"workingDir: /":    "",
		"workingDir: /app": `["/app" "/.paddock-seed"] paddock-workdir/`,
		"workingDir: /app, securityContext: {readOnlyRootFilesystem: true}":                           `["/app" "/.paddock-seed"] paddock-workdir/`,
		"workingDir: /, securityContext: {readOnlyRootFilesystem: true}":                              "",
		"workingDir: /work2, volumeMounts: [{name: a, mountPath: /work}]":                             `["/work2" "/.paddock-seed"] paddock-workdir/`,
		"workingDir: /w/, volumeMounts: [{name: a, mountPath: /w}]":                                   "",
		"workingDir: /w/app, volumeMounts: [{name: a, mountPath: /w/}]":                               `["" "/.paddock-seed/app"] a/`,
		"workingDir: /w/app, volumeMounts: [{name: bare, mountPath: /w}]":                             `["" "/.paddock-seed/app"] bare/`,
		"workingDir: /w/x//y/, volumeMounts: [{name: disk, mountPath: /w, subPath: me}]":              `["" "/.paddock-seed/x/y"] disk/me`,
		"workingDir: /w/x/y, volumeMounts: [{name: disk, mountPath: /w/x}, {name: a, mountPath: /w}]": `["" "/.paddock-seed/y"] disk/`,
		"workingDir: /w/x, volumeMounts: [{name: a, mountPath: /w}, {name: disk, mountPath: /w/x}]":   "",
		"workingDir: /w/app, volumeMounts: [{name: a, mountPath: /w, readOnly: true}]":                "",
		"workingDir: /w/app, volumeMounts: [{name: locked, mountPath: /w}]":                           "",
		"workingDir: /w/app, volumeMounts: [{name: config, mountPath: /w}]":                           "",

		"workingDir: /h/me, env: [{name: HOME, value: /h/me}], volumeMounts: [{name: a, mountPath: /h}]":    `["/h/me" "/.paddock-seed/me"] a/`,
		"workingDir: /h/me, env: [{name: HOME, value: /h/me}], volumeMounts: [{name: disk, mountPath: /h}]": `["" "/.paddock-seed/me"] disk/`,
	} {
		for _, savesFiles := range []bool{true, false} {
			settings := Settings{FileSleep: savesFiles, Guest: Guest{ImageVolume: true}}
			sandbox := guestSandbox(t, volumes+", containers: [{"+container+"}]")
			pod, err := settings.Build(sandbox, &corev1.Namespace{}, Network{})
			if err != nil {
				t.Fatal(err)
			}
			var got string
			for _, init := range pod.Spec.InitContainers {
				got += fmt.Sprintf("%q %s/%s", init.Command[2:], init.VolumeMounts[1].Name, init.VolumeMounts[1].SubPath)
				pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, corev1.ContainerStatus{Name: init.Name})
			}
			if loses := CrashLosesFiles(sandbox, pod); got != want || loses != (container == "workingDir: /") {
				t.Errorf("%s, saving files %v: got %s, want %s; a crash loses files: %v", container, savesFiles, got, want, loses)
			}
		}
	}
}
