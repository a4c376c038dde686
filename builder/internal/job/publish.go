package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/kube/templatespec"
)

// rollTime is how long a build waits for the pool to have a Ready spare of the new template. The template has been
// written by then, so the build succeeds even if the wait times out.
const rollTime = 3 * time.Minute

// startWatch is how long a template's start command must run without failing in the trial sandbox.
const startWatch = 5 * time.Second

// presentTemplate returns the existing template that the build would replace, or an empty one if there is none. It
// fails if the name belongs to a template or pool that the build may not replace.
func (j *job) presentTemplate(ctx context.Context) (*extensions.SandboxTemplate, error) {
	key := kubeclient.ObjectKey{Namespace: j.build.Namespace, Name: j.build.Spec.Template}
	template, err := templatespec.CheckName(ctx, j.Kube, key, j.build.Labels[api.LabelKey] != "")
	if errors.Is(err, templatespec.ErrNameTaken) {
		return nil, failure{err}
	}
	return template, err
}

// publish writes the template and its pool. If the pod spec has changed, it first checks that a sandbox starts from it.
func (j *job) publish(ctx context.Context, e templatespec.Environment) error {
	j.removeSandboxes(ctx)
	j.status.setImage(e.Image)
	template, pool := e.Template(), e.WarmPool()
	template.Labels[api.LabelBuild] = j.build.Name
	if key := j.build.Labels[api.LabelKey]; key != "" {
		template.Labels[api.LabelKey], pool.Labels[api.LabelKey] = key, key
	}
	if alias := j.build.Annotations[api.AnnotationAlias]; alias != "" {
		template.Annotations[api.AnnotationAlias] = alias
	}
	present, err := j.presentTemplate(ctx)
	if err != nil {
		return err
	}
	if !templatespec.SamePod(&present.Spec.Blueprint, &template.Spec.Blueprint) {
		if err := j.try(ctx, template, present.Annotations[api.AnnotationPolicy]); err != nil {
			return err
		}
	}
	if err := templatespec.Apply(ctx, j.Kube, template, pool); err != nil {
		return finalIfRefused(err)
	}
	ctx, cancel := context.WithTimeout(ctx, rollTime)
	defer cancel()
	if err := templatespec.AwaitPool(ctx, j.Kube, template, pool); err != nil {
		j.status.say("The template has changed, but its pool has no Ready spare of it yet: " + err.Error())
	}
	user := fmt.Sprint("user ", e.User.UID)
	if e.Root {
		user = "root"
	}
	j.status.say(fmt.Sprintf("The template %s runs %s as %s", e.Name, e.Image, user))
	return nil
}

// try starts a trial sandbox from the new template, so that a broken template never replaces a working one.
func (j *job) try(ctx context.Context, template *extensions.SandboxTemplate, policy string) error {
	defer j.removeSandboxes(ctx)
	j.status.say("Trying the template")
	annotations := map[string]string{}
	if policy != "" {
		annotations[api.AnnotationPolicy] = policy
	}
	pod := template.Spec.PodTemplate.Spec.DeepCopy()
	sandbox, err := j.startSandbox(ctx, trialPrefix, *pod, annotations)
	if err == nil && len(pod.Containers[0].Command) > 0 {
		err = j.watchStartCommand(ctx, sandbox)
	}
	if user := *pod.SecurityContext.RunAsUser; err != nil && user != 0 && strings.Contains(err.Error(), "permission denied") {
		err = fmt.Errorf("%w\nIt runs as user %d. Choose a work folder that this user can enter, or pass --root", err, user)
	}
	if err != nil {
		return fmt.Errorf("the image was built, but a sandbox of it did not start: %w", err)
	}
	return nil
}

// watchStartCommand polls the sandbox for startWatch, to catch a start command that fails just after the sandbox has
// become Ready.
func (j *job) watchStartCommand(ctx context.Context, sandbox *agents.Sandbox) error {
	for until := time.Now().Add(startWatch); time.Now().Before(until); time.Sleep(200 * time.Millisecond) {
		var now agents.Sandbox
		if err := j.Kube.Get(ctx, kubeclient.ObjectKeyFromObject(sandbox), &now); err != nil {
			return err
		}
		if stuck := sandboxstate.Condition(now.Status.Conditions, api.ConditionStuck); stuck.Message != "" {
			return failf("%s", stuck.Message)
		} else if lost := sandboxstate.Condition(now.Status.Conditions, api.ConditionLost); lost.Message != "" {
			return failf("its start command failed: %s", lost.Message)
		}
	}
	return nil
}
