package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/builder/internal/recipe"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/kube/templatespec"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Slots is how many builds can run at once in one namespace. A build's sandboxes are named after its slot. The names
// are fixed so that the chart's RBAC rules can let the builder reach and delete those sandboxes and no others.
const Slots = 2

const (
	buildPrefix, trialPrefix = "paddock-build-", "paddock-trial-"
	// buildPolicy names the SandboxPolicy that applies to builds, in a namespace that has such a policy.
	buildPolicy = "build"

	// ownDir holds the build's own working files. It is a volume, so that nothing in it becomes part of the image.
	ownDir    = "/.paddock-build"
	indexFile = ownDir + "/index"
)

// startBuildSandbox starts the sandbox that runs the steps, from the given image. It does nothing if the job already
// has that sandbox.
func (j *job) startBuildSandbox(ctx context.Context, image v1.Image) error {
	if j.sandbox != nil {
		return nil
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	// Push the image to the namespace's repository and run it by digest. The node then pulls exactly what the builder
	// has read, even if the base image's tag has moved since.
	name, err := j.repository.Put(ctx, j.repository.Tag("from", digest.String()), image)
	if err != nil {
		return err
	}
	annotations, err := j.networkAnnotations(ctx)
	if err != nil {
		return err
	}
	j.status.say("Starting a sandbox")
	sandbox, err := j.startSandbox(ctx, buildPrefix, j.buildPod(name, config.Architecture), annotations)
	if err != nil {
		return fmt.Errorf("the build's sandbox did not start: %w", err)
	}
	if isolation := sandboxstate.Condition(sandbox.Status.Conditions, api.ConditionIsolated).Reason; isolation == api.ReasonUnisolated || isolation == api.ReasonUnisolatedUnfenced {
		return failf("builds run as root, so they need gVisor or Kata as the chart's global.runtime.default")
	}
	if j.sandbox, err = j.Sandboxes.Attach(ctx, client.AttachOptions{Namespace: sandbox.Namespace, Name: sandbox.Name}); err != nil {
		return err
	}
	return j.inSandbox(ctx, &recipe.Action{Args: []string{"scan", indexFile}}, nil, j.status)
}

func (j *job) buildPod(image, architecture string) corev1.PodSpec {
	settings := j.build.Spec.Settings
	pod := templatespec.Environment{
		Image: image, Architecture: architecture, WorkDir: ownDir, User: guestwire.Account{Home: ownDir},
		TemplateSettings: v1alpha1.TemplateSettings{MilliCPU: settings.MilliCPU, MemoryMiB: settings.MemoryMiB, Root: true},
	}.Pod()
	// With an fsGroup, files that a step makes in /tmp would get that group.
	pod.TerminationGracePeriodSeconds, pod.SecurityContext.FSGroup = new(int64(1)), nil
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "build", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	container := &pod.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "build", MountPath: ownDir})
	container.Resources.Limits[corev1.ResourceEphemeralStorage] = j.Limits.Disk
	// Steps inherit the image's environment. Override this one variable with an empty value, so that the guest does not
	// start a code interpreter kernel during the build.
	container.Env = []corev1.EnvVar{{Name: guestwire.EnvWarmKernel}}
	return pod
}

func (j *job) networkAnnotations(ctx context.Context) (map[string]string, error) {
	annotations := map[string]string{}
	request, err := egresswire.Request{Allow: j.build.Spec.Recipe.Allow, Secrets: j.build.Spec.Recipe.Secrets}.Canonical()
	if err != nil {
		return nil, failure{err}
	} else if !request.Empty() {
		annotations[api.AnnotationNetwork] = request.String()
	}
	if err = j.Kube.Get(ctx, kubeclient.ObjectKey{Namespace: j.build.Namespace, Name: buildPolicy}, &v1alpha1.SandboxPolicy{}); err == nil {
		annotations[api.AnnotationPolicy] = buildPolicy
	}
	return annotations, kubeclient.IgnoreNotFound(err)
}

// startSandbox creates a Sandbox that the build owns, named after the build's slot, and waits until it is Ready.
func (j *job) startSandbox(ctx context.Context, prefix string, pod corev1.PodSpec, annotations map[string]string) (*agents.Sandbox, error) {
	annotations[api.AnnotationGuest], annotations[api.AnnotationEntrypoint] = api.GuestInject, api.EntrypointSkip
	sandbox := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{
		Namespace: j.build.Namespace, Name: prefix + strconv.Itoa(j.slot),
		Labels: map[string]string{api.LabelBuild: j.build.Name}, Annotations: annotations,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SandboxBuild", Name: j.build.Name, UID: j.build.UID}},
	}}
	sandbox.Spec.PodTemplate.Spec, sandbox.Spec.Service = pod, new(false)
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := j.Kube.Create(ctx, sandbox)
		if apierrors.IsAlreadyExists(err) {
			// The queue gave this slot to this build alone, so another build's sandbox of this name is a leftover from
			// a builder that died. Delete it and try again.
			return false, j.removeSandbox(ctx, sandbox.Name, func(string) bool { return true })
		}
		return err == nil, finalIfRefused(err)
	})
	if err != nil {
		return nil, err
	}
	return sandbox, j.awaitReady(ctx, sandbox)
}

func finalIfRefused(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return failure{err}
	}
	return err
}

// patienceWith returns how long a sandbox may stay stuck for the given reason before the build fails.
func patienceWith(reason string) time.Duration {
	switch reason {
	case api.ReasonRefused, api.ReasonInvalidConfiguration, api.ReasonRuntimeClassMissing:
		return 0
	case api.ReasonStartFailed:
		return 5 * time.Second
	case api.ReasonQuotaExceeded, api.ReasonTooManyAwake, api.ReasonUnschedulable:
		return 10 * time.Minute
	}
	return time.Minute
}

func (j *job) awaitReady(ctx context.Context, sandbox *agents.Sandbox) error {
	// A crash-looping container is reported as stuck only between its restarts. So measure from the first time that
	// each reason was seen, and do not reset the time when the condition clears.
	firstSeen := map[string]time.Time{}
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		var now agents.Sandbox
		if err := j.Kube.Get(ctx, kubeclient.ObjectKeyFromObject(sandbox), &now); err != nil {
			return false, err
		}
		*sandbox = now
		stuck := sandboxstate.Condition(now.Status.Conditions, api.ConditionStuck)
		if stuck.Reason == "" {
			return sandboxstate.Of(now.Status.Conditions) == sandboxstate.Ready, nil
		}
		if firstSeen[stuck.Reason].IsZero() {
			firstSeen[stuck.Reason] = time.Now()
			if stuck.Reason != api.ReasonNameTaken { // NameTaken only means that the previous pod is terminating.
				j.status.say("Waiting: " + stuck.Message)
			}
		}
		if time.Since(firstSeen[stuck.Reason]) >= patienceWith(stuck.Reason) {
			return false, failf("%s", stuck.Message)
		}
		return false, nil
	})
}

// inSandbox runs a `paddock-guest build` subcommand in the build's sandbox. Its stderr goes to the build's log.
func (j *job) inSandbox(ctx context.Context, action *recipe.Action, input io.Reader, output io.Writer) error {
	result, err := j.sandbox.Exec(ctx, client.Command{
		Args: append([]string{guestwire.Program, "build"}, action.Args...), Env: action.Env, Stdin: input, Stdout: output, Stderr: j.status,
	})
	switch refused, _ := errors.AsType[*client.RequestError](err); {
	case refused != nil && refused.Reason == api.ReasonQuarantined, errors.As(err, new(*client.StartError)):
		return failure{err}
	case err != nil:
		return err
	case result.Reason == client.ReasonOutOfDisk:
		return j.tooLarge()
	case result.Reason == client.ReasonOutOfMemory:
		return failf("it ran out of the template's %d MiB of memory; ask for more", j.build.Spec.Settings.MemoryMiB)
	case result.ExitCode == guestwire.BuildExitRestarted && action.Args[0] == "layer":
		return errors.New("the build's sandbox restarted")
	case result.ExitCode != 0:
		return failf("it ended with code %d, after printing:\n%s", result.ExitCode, j.status.lastOutput())
	}
	return nil
}

// removeSandbox deletes the named Sandbox if shouldDelete returns true for the name of the build that it belongs to. It
// fails if the Sandbox belongs to no build.
func (j *job) removeSandbox(ctx context.Context, name string, shouldDelete func(build string) bool) error {
	var sandbox agents.Sandbox
	if err := j.Kube.Get(ctx, kubeclient.ObjectKey{Namespace: j.build.Namespace, Name: name}, &sandbox); err != nil {
		return kubeclient.IgnoreNotFound(err)
	}
	switch build := sandbox.Labels[api.LabelBuild]; {
	case build == "":
		return failf("builds need the name %s, which another Sandbox has; delete that", name)
	case !shouldDelete(build):
		return nil
	}
	return finalIfRefused(kubeclient.IgnoreNotFound(j.Kube.Delete(ctx, &sandbox, kubeclient.Preconditions{UID: &sandbox.UID})))
}

// removeSandboxes deletes this build's sandboxes, even if ctx has ended. It checks every slot, because an earlier
// attempt may have used a different one.
func (j *job) removeSandboxes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	for slot := range Slots {
		for _, prefix := range []string{buildPrefix, trialPrefix} {
			if err := j.removeSandbox(ctx, prefix+strconv.Itoa(slot), func(build string) bool { return build == j.build.Name }); err != nil {
				slog.Warn("a build's sandbox stays until the build is deleted", "namespace", j.build.Namespace, "build", j.build.Name, "error", err)
			}
		}
	}
}
