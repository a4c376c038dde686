package podspec

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// mounting returns a Sandbox with the guest, and an emptyDir for each NAME=PATH.
func mounting(mounts string) *agents.Sandbox {
	sandbox := withGuest(api.GuestInject, corev1.Container{})
	spec := &sandbox.Spec.PodTemplate.Spec
	for mount := range strings.FieldsSeq(mounts) {
		name, folder, _ := strings.Cut(mount, "=")
		spec.Volumes = append(spec.Volumes, emptyDir(name))
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: folder})
	}
	return sandbox
}

func TestAFolderIsDroppedOnlyIfNeitherItsNameNorItsPathIsLeft(t *testing.T) {
	pod, err := Settings{FileSleep: true}.Build(mounting("a=/a b=/b"), &corev1.Namespace{}, Network{})
	if err != nil {
		t.Fatal(err)
	}
	for mounts, want := range map[string]string{
		"a=/a b=/b":              "",
		"a=/a b=/moved":          "",
		"a=/a renamed=/b":        "",
		"a=/a b=/b c=/workspace": "",
		"a=/a":                   "/b",
		"a=/b":                   "/b",
		"":                       "/a /b",
	} {
		if got := strings.Join(DroppedFolders(mounting(mounts), BuildOf(pod).Folders), " "); got != want {
			t.Errorf("with %q: got %q, want %q", mounts, got, want)
		}
	}
}

func TestASubPathIsNotDroppedWhileItsWholeVolumeIsKept(t *testing.T) {
	saved := map[string]string{"a": "/a", "a.01234567": "/part"}
	if got := DroppedFolders(mounting("a=/a"), saved); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}
