package podspec

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// guestSandbox returns a Sandbox with the guest. Its pod's spec is given as YAML fields.
func guestSandbox(t *testing.T, fields string) *agents.Sandbox {
	t.Helper()
	sandbox := withGuest(api.GuestInject, corev1.Container{})
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &sandbox.Spec.PodTemplate.Spec); err != nil {
		t.Fatal(err)
	}
	return sandbox
}

// portsOf returns each place in a pod that names the guest's port.
func portsOf(pod *corev1.Pod) string {
	main := pod.Spec.Containers[0]
	return fmt.Sprintf("flag %s, probe %s, annotation %q, recorded %d", main.Command[slices.Index(main.Command, "--port")+1],
		&main.StartupProbe.HTTPGet.Port, pod.Annotations[api.AnnotationGuestPort], BuildOf(pod).GuestPort)
}

func TestOnlySavedMemoryKeepsAGuestOnItsOldPort(t *testing.T) {
	const current, early = `flag 61997, probe 61997, annotation "61997", recorded 61997`, `flag 8888, probe 8888, annotation "", recorded 0`
	settings := Settings{FileSleep: true, MemorySleep: true, Runtimes: Runtimes{Default: "g", Allowed: map[string]Kind{"g": GVisor}}}
	for _, container := range []string{"{name: main}", "{name: main, command: [job]}", "{name: main, startupProbe: {httpGet: {port: 8888}}}"} {
		sandbox := guestSandbox(t, "containers: ["+container+"]")
		pod, err := settings.Build(sandbox, &corev1.Namespace{}, Network{})
		if err != nil {
			t.Fatal(err)
		}
		sandbox.Spec.PodTemplate.Metadata.Annotations = map[string]string{api.AnnotationGuestPort: "1"}
		for range 2 {
			if settings.SyncMetadata(&pod.ObjectMeta, sandbox, ""); portsOf(pod) != current {
				t.Errorf("a new pod of %s has %s", container, portsOf(pod))
			}
			sandbox.Spec.PodTemplate.Metadata.Annotations = nil
		}
		for _, c := range []struct {
			origin v1alpha1.SnapshotOrigin
			memory bool
			want   string
		}{
			{v1alpha1.SnapshotOrigin{Contents: v1alpha1.ContentsCheckpoint}, true, early},
			{v1alpha1.SnapshotOrigin{Contents: v1alpha1.ContentsMemoryAndFiles}, true, early},
			{v1alpha1.SnapshotOrigin{Contents: v1alpha1.ContentsMemoryAndFiles}, false, current},
			{v1alpha1.SnapshotOrigin{Contents: v1alpha1.ContentsMemoryAndFiles, GuestPort: 61997}, true, current},
			{v1alpha1.SnapshotOrigin{Contents: v1alpha1.ContentsMemoryAndFiles, GuestPort: 7}, true, `flag 7, probe 7, annotation "7", recorded 7`},
		} {
			from := Restore{Snapshot: &v1alpha1.SandboxSnapshot{Status: v1alpha1.SandboxSnapshotStatus{Origin: c.origin}}, Memory: c.memory}
			if pod, err = settings.BuildFrom(from, sandbox, &corev1.Namespace{}, Network{}); err != nil {
				t.Fatal(err)
			}
			if got := portsOf(pod); got != c.want {
				t.Errorf("%s from %+v, memory %v: got %s, want %s", container, c.origin, c.memory, got, c.want)
			}
		}
	}
}

func TestAProbeOfPort8888MeansTheGuestUnlessThereIsACommand(t *testing.T) {
	const ports = "ports: [{name: api, containerPort: 8888}, {name: web, containerPort: 80}]"
	for _, c := range []struct{ fields, probe, want string }{
		{"", "httpGet: {port: 8888}", "61997"},
		{"", "tcpSocket: {port: 8888}", "61997"},
		{ports, "httpGet: {port: api}", "61997"},
		{ports, "httpGet: {port: web}", "web"},
		{"", "httpGet: {port: 8080}", "8080"},
		{"command: [jupyter]", "httpGet: {port: 8888}", "8888"},
		{"command: [jupyter], " + ports, "tcpSocket: {port: api}", "api"},
	} {
		probes := fmt.Sprintf("startupProbe: {%[1]s}, readinessProbe: {%[1]s}, livenessProbe: {%[1]s}", c.probe)
		sandbox := guestSandbox(t, "containers: [{"+probes+", "+c.fields+"}, {readinessProbe: {tcpSocket: {port: 8888}}}]")
		pod, err := Settings{}.Build(sandbox, &corev1.Namespace{}, Network{})
		if err != nil {
			t.Fatal(err)
		}
		portOf := func(probe *corev1.Probe) string {
			if probe.HTTPGet != nil {
				return probe.HTTPGet.Port.String()
			}
			return probe.TCPSocket.Port.String()
		}
		main, sidecar := pod.Spec.Containers[0], pod.Spec.Containers[1]
		got := []string{portOf(main.StartupProbe), portOf(main.ReadinessProbe), portOf(main.LivenessProbe), portOf(sidecar.ReadinessProbe)}
		if want := []string{c.want, c.want, c.want, "8888"}; !slices.Equal(got, want) {
			t.Errorf("%s, %s: the probes go to %v, want %v", c.fields, c.probe, got, want)
		}
	}
}
