package sleep

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

func podWith(folders, command string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: "pod", Annotations: map[string]string{sleepwire.AnnotationFolders: folders}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Command: strings.Fields(command)}}},
	}
}

func TestAFolderFollowsItsVolumeOrElseItsPath(t *testing.T) {
	manifest := snapshotdir.Manifest{
		Paths: keptPaths(podWith("a,b", "guest serve --keep a=/work --keep b=/tmp -- program --keep a=/other")),
		Files: []snapshotdir.File{{Name: "files.a.tar"}, {Name: "files.b.tar"}, {Name: "pages.img"}},
	}
	for name, c := range map[string]struct{ folders, command, key, want string }{
		"unchanged":               {"a,b", "--keep a=/work --keep b=/tmp", "a", "files.a.tar"},
		"moved":                   {"b", "--keep b=/work", "b", "files.b.tar"},
		"renamed":                 {"c,b", "--keep c=/work --keep b=/tmp", "c", "files.a.tar"},
		"new":                     {"c", "--keep c=/other", "c", ""},
		"new, in place of a move": {"a,c", "--keep a=/old --keep c=/work", "c", ""},
	} {
		if got := sourceOf(manifest, podWith(c.folders, c.command), c.key); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAPreStopHookGetsTheTemplatesGracePeriod(t *testing.T) {
	agent, pod, deleted := &Agent{StateDir: t.TempDir()}, podWith("a", "guest serve --stop-grace 30s"), time.Now()
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: deleted.Add(330 * time.Second)}, new(int64(330))
	if agent.inPreStop(pod, deleted) {
		t.Error("a pod with no hook waits")
	}
	pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{}}
	if !agent.inPreStop(pod, deleted.Add(29*time.Second)) || agent.inPreStop(pod, deleted.Add(30*time.Second)) {
		t.Error("the hook does not get 30 seconds")
	}
	if err := agent.filesOf(pod).Frozen.Write(sleepwire.Hold{}); err != nil || agent.inPreStop(pod, deleted) {
		t.Errorf("a saved pod waits (%v)", err)
	}
}
