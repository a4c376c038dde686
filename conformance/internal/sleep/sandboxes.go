package sleep

import (
	"context"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

func shellTemplate(t *suite.T) *extensions.SandboxTemplate {
	return fixture.GuestTemplate(t, t.Options.Images.Busybox)
}

// memoryTemplate returns a template whose pods run on nodes that support memory sleep.
func memoryTemplate(t *suite.T, image string) *extensions.SandboxTemplate {
	template := fixture.GuestTemplate(t, image)
	pod := &template.Spec.PodTemplate.Spec
	pod.NodeSelector = map[string]string{api.LabelMemorySleep: "true"}
	pod.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")}
	return template
}

func withVolume(template *extensions.SandboxTemplate) *extensions.SandboxTemplate {
	template.Spec.VolumeClaimTemplates = fixture.Volume("data")
	container := &template.Spec.PodTemplate.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: "/data"})
	return template
}

// openStream wakes a sandbox and keeps it awake with a silent stream. finish closes the stream, and fails the case if
// it had already broken.
func openStream(t *suite.T, sandbox *sdk.Sandbox) (finish func()) {
	input, toInput := io.Pipe()
	fromOutput, output := io.Pipe()
	context.AfterFunc(t.Ctx, func() { _ = toInput.Close() })
	ended := make(chan error, 1)
	go func() {
		result, err := sandbox.Exec(t.Ctx, sdk.Command{Args: []string{"sh", "-c", "echo; cat"}, Stdin: input, Stdout: output})
		if err == nil && result.ExitCode != 0 {
			err = fmt.Errorf("its command ended with code %d", result.ExitCode)
		}
		output.CloseWithError(err)
		ended <- err
	}()
	_, err := fromOutput.Read(make([]byte, 1))
	t.Must(err, "open a stream to the sandbox")
	return func() {
		_ = toInput.Close()
		t.Must(<-ended, "keep a stream open until the caller ends it")
	}
}
