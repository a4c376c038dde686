package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/builder/internal/recipe"
	"github.com/paddock-sandbox/paddock/builder/internal/registry"
	"github.com/paddock-sandbox/paddock/internal/kube/templatespec"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// accountLabel is the image label that caches the result of looking up the template's user. See job.account.
const accountLabel = "dev.paddock.account"

func titleOf(step v1alpha1.BuildStep) string {
	return buildwire.Title(cmp.Or(step.Title, strings.ToUpper(string(step.Kind))+" "+strings.Join(step.Args, " ")))
}

// buildImage runs every step, pushes the resulting image, and returns the settings for a template that runs it.
func (j *job) buildImage(ctx context.Context) (environment templatespec.Environment, err error) {
	image, parent, err := j.firstImage(ctx)
	if err != nil {
		return environment, err
	}
	base, err := image.ConfigFile()
	if err != nil {
		return environment, err
	}
	state, err := recipe.Begin(base.Config, base.Architecture)
	if err != nil {
		return environment, failure{err}
	}
	if parent.Labels[api.LabelManagedTemplate] != "" {
		state.Inherit(parent.Spec.PodTemplate.Spec.Containers[0])
	}
	// While the steps run, image gains their layers but keeps the base image's configuration. The image's digest is
	// part of each step's cache key, so this way a configuration change reruns nothing before the first step whose
	// action it changes.
	steps, reuse := j.build.Spec.Recipe.Steps, true
	for i, step := range steps {
		j.step, reuse = i+1, reuse && !step.NoCache
		j.status.say(fmt.Sprintf("[%d/%d] %s", j.step, len(steps), titleOf(step)))
		action, err := state.Apply(step)
		if err != nil {
			return environment, failure{err}
		} else if action == nil {
			continue
		}
		if image, err = j.take(ctx, image, action, reuse, titleOf(step)); err != nil {
			return environment, err
		}
	}
	j.step = 0
	return j.finishImage(ctx, image, state, base.Architecture)
}

// firstImage returns the build's base image. If the recipe starts from a template, parent is that template. Otherwise
// parent is empty.
func (j *job) firstImage(ctx context.Context) (image v1.Image, parent extensions.SandboxTemplate, err error) {
	name := j.build.Spec.Recipe.Image
	if from := j.build.Spec.Recipe.FromTemplate; from != "" {
		if err := j.Kube.Get(ctx, kubeclient.ObjectKey{Namespace: j.build.Namespace, Name: from}, &parent); kubeclient.IgnoreNotFound(err) != nil {
			return nil, parent, err
		} else if len(parent.Spec.PodTemplate.Spec.Containers) == 0 {
			return nil, parent, failf("there is no template %q to start from; see `paddock template list -n %s`", from, j.build.Namespace)
		}
		name = parent.Spec.PodTemplate.Spec.Containers[0].Image
	}
	j.status.say("FROM " + name)
	if image, err = j.repository.Base(ctx, name); err != nil {
		return nil, parent, failure{err} // go-containerregistry has already retried transient errors.
	}
	return image, parent, nil
}

// findStep looks in the cache for the result of running an action on the parent image. It returns the result's tag, and
// the cached image or nil.
func (j *job) findStep(ctx context.Context, parent v1.Image, action *recipe.Action) (tag string, stored v1.Image, err error) {
	digest, err := parent.Digest()
	if err != nil {
		return "", nil, err
	}
	tag = j.repository.Tag("step", digest.String()+action.Key())
	// Once the sandbox has started, no step can be reused, because the sandbox would lack that step's files.
	if j.sandbox == nil {
		stored, err = j.repository.Find(ctx, tag)
	}
	return tag, stored, err
}

// take returns the image that results from running an action on the parent image. It uses the cached result if there is
// one and reuse is true. Otherwise it runs the action in the sandbox and caches the result.
func (j *job) take(ctx context.Context, parent v1.Image, action *recipe.Action, reuse bool, title string) (v1.Image, error) {
	tag, image, err := j.findStep(ctx, parent, action)
	if err != nil {
		return nil, err
	} else if image != nil && reuse {
		j.status.say("Reused")
		return image, nil
	}
	if err := j.startBuildSandbox(ctx, parent); err != nil {
		return nil, err
	}
	var input io.ReadCloser
	if action.Files != "" {
		if input, err = j.repository.OpenFiles(ctx, action.Files); errors.Is(err, registry.ErrNoFiles) {
			return nil, failure{err}
		} else if err != nil {
			return nil, err
		}
		defer input.Close()
	}
	if err := j.inSandbox(ctx, action, input, j.status); err != nil {
		return nil, err
	}
	if image, err = j.appendChanges(ctx, parent, title); err == nil {
		_, err = j.repository.Put(ctx, tag, image)
	}
	return image, err
}

// appendChanges streams the files that have changed since the last step from the sandbox to the registry, and returns
// the parent image with them as a new layer.
func (j *job) appendChanges(ctx context.Context, parent v1.Image, title string) (v1.Image, error) {
	layer, out := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := j.inSandbox(ctx, &recipe.Action{Args: []string{"layer", indexFile}}, nil, out)
		out.CloseWithError(err)
		written <- err
	}()
	image, err := j.repository.Append(ctx, parent, http.MaxBytesReader(nil, layer, j.Limits.Disk.Value()), title)
	_ = layer.Close()
	if writeErr := <-written; errors.As(writeErr, new(failure)) {
		return nil, writeErr
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, j.tooLarge()
	}
	return image, err
}

func (j *job) tooLarge() error {
	return failf("it wrote more than the %s that a build may; write less, or have an operator raise builder.limits.disk", &j.Limits.Disk)
}

func (j *job) finishImage(ctx context.Context, layers v1.Image, state *recipe.State, architecture string) (templatespec.Environment, error) {
	e := templatespec.Environment{
		Namespace: j.build.Namespace, Name: j.build.Spec.Template, TemplateSettings: j.build.Spec.Settings,
		WorkDir: state.Config.WorkingDir, Architecture: architecture,
	}
	// Most images run as root only because they never set a user. Use the default non-root user instead, unless the
	// template's settings or a step asked for root.
	user := state.Config.User
	if name, _, _ := strings.Cut(user, ":"); !e.Root && !state.NamesUser && slices.Contains([]string{"", "0", "root"}, name) {
		user = strconv.Itoa(templatespec.DefaultUser) + ":" + strconv.Itoa(templatespec.DefaultUser)
	}
	var err error
	if e.User, err = j.account(ctx, layers, user); err != nil {
		return e, err
	}
	e.Root, e.User.Home = e.Root || e.User.UID == 0, cmp.Or(state.Lookup("HOME"), e.User.Home)
	if state.NamesCommand {
		e.Command = slices.Concat(state.Config.Entrypoint, state.Config.Cmd)
	}
	image, err := mutate.Config(layers, state.Config)
	if err != nil {
		return e, err
	}
	digest, err := image.Digest()
	if err != nil {
		return e, err
	}
	// Give each image its own tag. Some registries delete untagged images, and a sleeping sandbox may still need an
	// older image of this template.
	e.Image, err = j.repository.Put(ctx, "template-"+e.Name+"-"+digest.Hex[:12], image)
	return e, err
}

// account looks up a user in an image. The result is cached in the registry like a step's, so that an unchanged build
// does not have to start a sandbox.
func (j *job) account(ctx context.Context, image v1.Image, user string) (account guestwire.Account, err error) {
	action := &recipe.Action{Args: []string{"account", user}}
	tag, stored, err := j.findStep(ctx, image, action)
	if err != nil {
		return account, err
	} else if stored != nil {
		config, err := stored.ConfigFile()
		if err == nil {
			err = json.Unmarshal([]byte(config.Config.Labels[accountLabel]), &account)
		}
		return account, err
	}
	if err := j.startBuildSandbox(ctx, image); err != nil {
		return account, err
	}
	answer := new(shortAnswer)
	if err := j.inSandbox(ctx, action, nil, answer); err != nil {
		return account, fmt.Errorf("look up the template's user %s: %w", user, err)
	}
	if err := json.Unmarshal(answer.text.Bytes(), &account); err != nil {
		return account, failf("the sandbox's answer about the user %s cannot be read: %w", user, err)
	}
	if stored, err = mutate.Config(image, v1.Config{Labels: map[string]string{accountLabel: answer.text.String()}}); err == nil {
		_, err = j.repository.Put(ctx, tag, stored)
	}
	return account, err
}

// shortAnswer is a buffer that accepts at most 4 KiB, because an untrusted sandbox could write without end.
type shortAnswer struct{ text bytes.Buffer }

func (a *shortAnswer) Write(p []byte) (int, error) {
	if a.text.Len()+len(p) > 4<<10 {
		return 0, failf("the sandbox's answer is too long")
	}
	return a.text.Write(p)
}
