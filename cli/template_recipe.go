package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/cli/internal/buildcontext"
	"github.com/paddock-sandbox/paddock/cli/internal/dockerfile"
	"github.com/paddock-sandbox/paddock/internal/kube/templatespec"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
)

func (f *templateFlags) addRun(script string) error {
	if strings.TrimSpace(script) == "" {
		return errors.New("give a command")
	}
	f.steps = append(f.steps, dockerfile.Step{BuildStep: v1alpha1.BuildStep{
		Kind: v1alpha1.StepRun, Args: []string{"/bin/sh", "-c", script}, User: "0", Title: buildwire.Title("RUN " + script),
	}})
	return nil
}

func (f *templateFlags) addCopy(text string) error {
	at := strings.LastIndexByte(text, ':')
	if at < 1 || at == len(text)-1 {
		return errors.New("write it as SRC:DEST, such as requirements.txt:/workspace/")
	}
	f.steps = append(f.steps, dockerfile.Step{Sources: []string{text[:at]}, BuildStep: v1alpha1.BuildStep{
		Kind: v1alpha1.StepCopy, Args: []string{buildwire.Literal(text[at+1:])}, Title: buildwire.Title("COPY " + text[:at] + " " + text[at+1:]),
	}})
	return nil
}

// plan is a recipe, with the archives that its steps copy.
type plan struct {
	v1alpha1.Recipe
	files []*buildcontext.Files
	notes []string
}

// plan builds the recipe from the flags. The Dockerfile's steps come first, then --env, and then --run and --copy.
func (f *templateFlags) plan() (*plan, error) {
	p := &plan{Recipe: v1alpha1.Recipe{Image: f.image, Allow: f.allow, Secrets: f.secrets, TimeoutSeconds: int32(math.Ceil(f.timeout.Seconds()))}}
	if f.file != "" {
		if err := f.planDockerfile(p); err != nil {
			return nil, fmt.Errorf("%s: %w", f.file, err)
		}
	} else if f.from == "" {
		// Use the same working directory as a template that is made from the image with no build.
		p.Steps = append(p.Steps, v1alpha1.BuildStep{Kind: v1alpha1.StepWorkdir, Args: []string{templatespec.DefaultWorkDir}})
	}
	if f.from != "" {
		p.Image, p.FromTemplate = "", f.from
	}
	for _, entry := range f.env {
		name, value, _ := strings.Cut(entry, "=")
		p.Steps = append(p.Steps, v1alpha1.BuildStep{Kind: v1alpha1.StepEnv, Args: []string{name, buildwire.Literal(value)}, Title: buildwire.Title("ENV " + name)})
	}
	for i, step := range f.steps {
		// Give the copied files to the sandbox's user, who otherwise could not read a file with a mode such as 0600.
		if step.Kind == v1alpha1.StepCopy && !f.settings.Root {
			f.steps[i].User = strconv.Itoa(templatespec.DefaultUser)
		}
	}
	if err := p.add(f.steps, func(sources []string) (*buildcontext.Files, error) { return buildcontext.Take(sources[0]) }); err != nil {
		return nil, err
	}
	if len(p.Steps) > 0 {
		p.Steps[0].NoCache = f.noCache
	}
	return p, nil
}

func (f *templateFlags) planDockerfile(p *plan) error {
	entries, err := resolveEnv(f.buildArgs)
	if err != nil {
		return err
	}
	in, err := os.Open(f.file)
	if err != nil {
		return err
	}
	defer in.Close()
	file, err := dockerfile.Read(in, byName(entries))
	if err != nil {
		return err
	}
	folder, err := buildcontext.Open(cmp.Or(f.context, filepath.Dir(f.file)))
	if err != nil {
		return err
	}
	p.Image, p.notes = file.Image, file.Notes
	return p.add(file.Steps, folder.Match)
}

func (p *plan) add(steps []dockerfile.Step, find func(sources []string) (*buildcontext.Files, error)) error {
	for _, step := range steps {
		if step.Kind == v1alpha1.StepCopy {
			files, err := find(step.Sources)
			if err != nil {
				return fmt.Errorf("%s: %w", step.Title, err)
			}
			step.Args, step.Files, p.files = []string{files.Source, step.Args[0]}, files.Hash, append(p.files, files)
		}
		p.Steps = append(p.Steps, step.BuildStep)
	}
	return nil
}
