// Package job runs one build, from reading its base image to publishing its template.
package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/builder/internal/registry"
	"github.com/paddock-sandbox/paddock/client"
)

const (
	// maxAttempts limits the retries, so that a build which crashes its sandbox or the builder every time finally
	// fails.
	maxAttempts = 4
	// attemptPause is the delay before a retry. It gives a restarting router or registry time to come back.
	attemptPause = 3 * time.Second
)

// Limits are the caps that the operator sets on each build.
type Limits struct {
	Time              time.Duration
	CPU, Memory, Disk resource.Quantity
}

// Runner runs builds. It holds the clients and limits that all of them share.
type Runner struct {
	Kube      kubeclient.Client
	Sandboxes *client.Client
	Registry  *registry.Registry
	Limits    Limits
}

// job is one attempt at a build.
type job struct {
	*Runner
	build      *v1alpha1.SandboxBuild
	slot       int
	status     *reporter
	repository registry.Repository
	// step is the number of the current step, counted from 1. It is 0 before the first step and after the last.
	step int
	// sandbox runs the steps. It is nil as long as every step's result has been found in the registry's cache.
	sandbox *client.Sandbox
}

// failure marks a permanent error: a retry would fail in the same way, so the build fails at once.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func failf(format string, args ...any) error { return failure{fmt.Errorf(format, args...)} }

// Run makes one attempt at a build. If the build is unfinished afterwards, it should be run again.
func (r *Runner) Run(ctx context.Context, key kubeclient.ObjectKey, slot int) {
	j := &job{Runner: r, build: &v1alpha1.SandboxBuild{}, slot: slot}
	// Read the build from the API server, because the queue's cache may not show yet that the last attempt finished it.
	if err := r.Kube.Get(ctx, key, j.build); err != nil || j.build.Status.Finished() || j.build.Spec.Recipe == nil {
		return
	}
	status := &j.build.Status
	status.Phase, status.Attempts = v1alpha1.BuildRunning, status.Attempts+1
	if status.Started == nil {
		status.Started = new(metav1.Now())
	}
	if err := r.Kube.Status().Update(ctx, j.build); err != nil {
		return
	}
	j.status = startReporter(r.Kube, j.build)
	defer j.status.close()
	if status.Attempts > 1 {
		j.status.say("The build was interrupted, and carries on from its last finished step")
	}

	limit := j.timeLimit()
	timed, cancel := context.WithDeadline(ctx, status.Started.Add(limit))
	defer cancel()
	err := j.attempt(timed)
	j.removeSandboxes(ctx)
	switch {
	case err == nil:
		j.status.finish(v1alpha1.BuildSucceeded, 0, "")
	case ctx.Err() != nil: // The builder is stopping, or the build was deleted.
	case timed.Err() != nil:
		j.fail(fmt.Errorf("the build passed its limit of %v; shorten its steps or raise its timeout, which builder.limits.time caps", limit))
	case errors.As(err, new(failure)) || status.Attempts >= maxAttempts:
		j.fail(err)
	default:
		j.status.say(err.Error())
		time.Sleep(attemptPause)
	}
}

func (j *job) timeLimit() time.Duration {
	if asked := time.Duration(j.build.Spec.Recipe.TimeoutSeconds) * time.Second; asked > 0 {
		return min(asked, j.Limits.Time)
	}
	return j.Limits.Time
}

func (j *job) fail(err error) {
	message := err.Error()
	if j.step > 0 {
		message = fmt.Sprintf("step %d (%s): %s", j.step, titleOf(j.build.Spec.Recipe.Steps[j.step-1]), message)
	}
	slog.Info("a build failed", "namespace", j.build.Namespace, "build", j.build.Name, "error", message)
	j.status.finish(v1alpha1.BuildFailed, j.step, message)
}

func (j *job) attempt(ctx context.Context) error {
	switch settings := j.build.Spec.Settings; {
	case j.build.Status.Attempts > maxAttempts:
		return failf("the build was interrupted %d times; look at the builder's restarts, and start it again", maxAttempts)
	case settings.MilliCPU > j.Limits.CPU.MilliValue() || settings.MemoryMiB > j.Limits.Memory.Value()>>20:
		return failf("a build may ask for %s processors and %s of memory; ask for less, or have an operator raise builder.limits", &j.Limits.CPU, &j.Limits.Memory)
	}
	namespace, err := GrantedNamespace(ctx, j.Kube, j.build.Namespace)
	if err != nil {
		return err
	}
	j.repository = j.Registry.Of(namespace)
	// Check the template's name first, so that a name conflict is reported before the build and not after it.
	if _, err := j.presentTemplate(ctx); err != nil {
		return err
	}
	environment, err := j.buildImage(ctx)
	if err != nil {
		return err
	}
	return j.publish(ctx, environment)
}

// GrantedNamespace returns the named namespace if the operator has allowed builds in it. Otherwise the error says how
// to allow them.
func GrantedNamespace(ctx context.Context, kube kubeclient.Reader, name string) (*corev1.Namespace, error) {
	var namespace corev1.Namespace
	if err := kube.Get(ctx, kubeclient.ObjectKey{Name: name}, &namespace); err != nil {
		return nil, err
	}
	if namespace.Labels[api.LabelAllowRoot] == "true" {
		return &namespace, nil
	}
	fix := fmt.Sprintf("kubectl label namespace %s %s=true pod-security.kubernetes.io/enforce=baseline --overwrite", name, api.LabelAllowRoot)
	if tenant := namespace.Labels[api.LabelTenant]; tenant != "" {
		fix = "paddock tenant update " + tenant + " --allow-root"
	}
	return nil, failf("builds run as root in a sandbox, which namespace %s does not allow. An operator allows it with: %s", name, fix)
}
