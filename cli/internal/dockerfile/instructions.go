package dockerfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
)

var (
	octalMode   = regexp.MustCompile(`^([0-7]{3,4})?$`)
	platformArg = regexp.MustCompile(`^(TARGET|BUILD)(OS|ARCH|PLATFORM|VARIANT)$`)
	// fetchedOrUnpacked matches the sources that Docker's ADD would download or unpack, and wildcards, which could
	// match an archive.
	fetchedOrUnpacked = regexp.MustCompile(`://|^git@|[*?\[]|[.](tar|t?gz|t?bz2?|t?xz|t?zst)$`)
)

func (r *reader) from(stage *instructions.Stage) (err error) {
	switch {
	case r.Image != "":
		return errors.New("a build has one stage, and this is a second FROM; do the work in one stage, or build this image elsewhere and pass it as --image")
	case stage.Platform != "":
		return errors.New("builds do not honour FROM --platform, and take the cluster's own; remove it")
	}
	if r.Image, _, err = expand(stage.BaseName, r.beforeFrom); err != nil {
		return err
	}
	if _, err := name.ParseReference(r.Image); err != nil || r.Image == "scratch" {
		return fmt.Errorf("a build cannot start from %q; name an image, such as python:3.13", r.Image)
	}
	return nil
}

func (r *reader) arg(in *instructions.ArgCommand) error {
	for _, arg := range in.Args {
		r.declared[arg.Key] = true
		var word string
		if value, given := r.given[arg.Key]; given {
			word = buildwire.Literal(value)
		} else if arg.Value != nil {
			word = *arg.Value
		} else if value, set := shell.EnvsFromSlice(r.beforeFrom).Get(arg.Key); set {
			word = buildwire.Literal(value)
		} else if part := platformArg.FindStringSubmatch(arg.Key); part != nil && r.Image != "" {
			word = "$" + buildwire.PlatformPrefix + part[2]
		} else {
			continue
		}
		if r.Image == "" {
			value, _, err := expand(word, r.beforeFrom)
			if r.beforeFrom = append(r.beforeFrom, arg.Key+"="+value); err != nil {
				return err
			}
			continue
		}
		r.add(v1alpha1.StepArg, arg.Key, word)
		if err := remember(&r.env, arg.Key, word, r.env); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) setEnv(in *instructions.EnvCommand) error {
	step, before := r.add(v1alpha1.StepEnv), slices.Clone(r.env)
	for _, pair := range in.Env {
		key, _, err := expand(pair.Key, before)
		if err = errors.Join(err, remember(&r.env, key, pair.Value, before)); err != nil {
			return err
		}
		step.Args = append(step.Args, key, pair.Value)
	}
	return nil
}

// remember records a variable's expanded value. If the value depends on an unknown variable, such as one from the base
// image, it removes the variable instead.
func remember(variables *[]string, key, word string, known []string) error {
	value, unknown, err := expand(word, known)
	*variables = slices.DeleteFunc(*variables, func(entry string) bool { return strings.HasPrefix(entry, key+"=") })
	if len(unknown) == 0 {
		*variables = append(*variables, key+"="+value)
	}
	return err
}

func (r *reader) command(in instructions.ShellDependantCmdLine) []string {
	if in.PrependShell {
		return append(slices.Clone(r.shell), strings.Join(in.CmdLine, " "))
	}
	return in.CmdLine
}

func (r *reader) run(in *instructions.RunCommand) error {
	if strings.Join(in.CmdLine, "") == "" {
		return errors.New("RUN has no command; add one, or remove the line")
	}
	command := r.command(in.ShellDependantCmdLine)
	script := &command[len(command)-1]
	if heredoc, _ := parser.ParseHeredoc(*script); heredoc != nil && len(in.Files) == 1 {
		// The heredoc is the script itself, and not some command's input.
		if *script = in.Files[0].Data; in.Files[0].Chomp {
			*script = parser.ChompHeredocContent(*script)
		}
		if strings.HasPrefix(*script, "#!") {
			return errors.New("builds do not honour #! in a heredoc; name the program, as in RUN python3 <<EOF")
		}
	} else {
		for _, file := range in.Files {
			*script += "\n" + file.Data + file.Name
		}
	}
	r.add(v1alpha1.StepRun, command...)
	return nil
}

func (r *reader) copy(node *parser.Node, files instructions.SourcesAndDest, owner, mode string) error {
	for _, flag := range node.Flags {
		// --link changes how Docker caches a layer, and not what is in it.
		if flag, _, _ = strings.Cut(flag, "="); !slices.Contains([]string{"--chown", "--chmod", "--link"}, flag) {
			return fmt.Errorf("builds do not honour %s %s; they copy from the build's folder alone, less what .dockerignore names", strings.ToUpper(node.Value), flag)
		}
	}
	switch {
	case len(files.SourceContents) > 0:
		return errors.New("builds do not copy from a heredoc; write RUN cat >FILE <<EOF")
	case !octalMode.MatchString(mode):
		return fmt.Errorf("--chmod is %q; give it in octal, such as 0755", mode)
	}
	step := r.add(v1alpha1.StepCopy, files.DestPath)
	step.User, step.Mode = owner, mode
	for _, word := range files.SourcePaths {
		source, unknown, err := expand(word, r.env)
		if err != nil {
			return err
		} else if len(unknown) > 0 {
			return fmt.Errorf("the source %s uses $%s, whose value this file does not give; set it with ARG or --build-arg", word, unknown[0])
		}
		step.Sources = append(step.Sources, source)
	}
	return nil
}

func (r *reader) addFiles(node *parser.Node, in *instructions.AddCommand) error {
	if err := r.copy(node, in.SourcesAndDest, in.Chown, in.Chmod); err != nil {
		return err
	}
	if slices.ContainsFunc(r.Steps[len(r.Steps)-1].Sources, fetchedOrUnpacked.MatchString) {
		return errors.New("builds neither download nor unpack for ADD; use COPY, and RUN curl or tar")
	}
	return nil
}
