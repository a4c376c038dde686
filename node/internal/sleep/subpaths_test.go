package sleep

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestASubPathOfAWholeVolumeIsSavedWithIt(t *testing.T) {
	pod := podWith("a.1,a,a.2,b.1,work.folder", "--keep a.1=/cache --keep a=/work --keep a.2=/own --keep b.1=/tmp --keep work.folder=/home")
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{
		{Name: "a", MountPath: "/cache/", SubPath: "cache"},
		{Name: "a", MountPath: "/work"},
		{Name: "a", MountPath: "/own", SubPathExpr: "$(POD)"},
		{Name: "a", MountPath: "/view", SubPath: "view", ReadOnly: true},
		{Name: "b", MountPath: "/tmp", SubPath: "tmp"},
		{Name: "b", MountPath: "/all", ReadOnly: true},
	}
	if got := foldersToSave(pod); !slices.Equal(got, []string{"a", "a.2", "b.1", "work.folder"}) {
		t.Errorf("saved %q", got)
	}
	for key, want := range map[string][]string{"a": {"cache", "$(POD)", "view"}, "a.1": nil, "b.1": nil, "work.folder": nil} {
		if got := subPathsIn(pod, key); !slices.Equal(got, want) {
			t.Errorf("%s has the subPaths %q, want %q", key, got, want)
		}
	}
}

func TestASubPathThatAMountHidesIsSavedByItself(t *testing.T) {
	for at, want := range map[string]int{"/work/a": 2, "/work/a/b": 2, "/work/a/b/c": 2, "/work/a/bc": 1} {
		pod := podWith("a,a.1", "--keep a=/work --keep a.1="+at)
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "a", MountPath: "/work"}, {Name: "a", MountPath: at, SubPath: "a/b"}}
		if got := foldersToSave(pod); len(got) != want {
			t.Errorf("mounted at %s: saved %q", at, got)
		}
	}
}
