// Package dockerfile turns a single-stage Dockerfile into a build's steps. Anything that builds do not support is
// refused with an error that gives its line number.
package dockerfile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
)

const maxBytes = 512 << 10

// Step is a build's step. A Copy step has only its destination in Args, until its Sources have been packed.
type Step struct {
	v1alpha1.BuildStep
	Sources []string
}

// File is a parsed Dockerfile.
type File struct {
	Image string
	Steps []Step
	// Notes name the lines that have no effect in a sandbox.
	Notes []string
}

// reader holds the parser's state between instructions.
type reader struct {
	File
	// given holds the values from --build-arg. declared holds the names that ARG instructions have declared.
	given    map[string]string
	declared map[string]bool
	// beforeFrom holds the variables that FROM can use, and env those that the sources of COPY can use, as NAME=value.
	beforeFrom, env []string
	shell           []string
	// line and title describe the current instruction.
	line  int
	title string
}

// Read parses a Dockerfile, with values for its ARG instructions.
func Read(in io.Reader, args map[string]string) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxBytes {
		return nil, fmt.Errorf("it is over %d KiB; move long scripts into files, and COPY them", maxBytes>>10)
	}
	// Normalize line endings, because a carriage return would stay in a heredoc and break its script.
	source := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	for i, line := range strings.Split(source, "\n") {
		if isComment := strings.HasPrefix(strings.TrimSpace(line), "#"); strings.Contains(line, "\x00") || (!isComment && !utf8.ValidString(line)) {
			return nil, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", i+1)
		}
	}
	tree, err := parser.Parse(strings.NewReader(source))
	if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations[0]) > 0 {
		return nil, fmt.Errorf("line %d: %w", max(located.Locations[0][0].Start.Line, 1), err)
	} else if err != nil {
		return nil, err
	}
	if tree.EscapeToken != '\\' {
		return nil, errors.New("line 1: builds take only the backslash as the escape character; remove the escape directive")
	}
	r := &reader{given: args, declared: map[string]bool{}, shell: []string{"/bin/sh", "-c"}}
	for _, node := range tree.AST.Children {
		r.line, r.title = node.StartLine, buildwire.Title(fmt.Sprintf("line %d: %s", node.StartLine, node.Original))
		if err := r.instruction(node); err != nil {
			return nil, fmt.Errorf("line %d: %w", node.StartLine, err)
		}
	}
	if r.Image == "" {
		return nil, errors.New("it has no FROM; start it with a line such as FROM python:3.13")
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !r.declared[name] {
			return nil, fmt.Errorf("it has no ARG %s for --build-arg to set", name)
		}
	}
	return &r.File, nil
}

func (r *reader) add(kind v1alpha1.StepKind, args ...string) *Step {
	r.Steps = append(r.Steps, Step{BuildStep: v1alpha1.BuildStep{Kind: kind, Args: args, Title: r.title}})
	return &r.Steps[len(r.Steps)-1]
}

func (r *reader) note(text string) {
	r.Notes = append(r.Notes, fmt.Sprintf("line %d: %s", r.line, text))
}

// expand expands a word's variables on the client, for values that are needed before the build starts. Only variables
// that the Dockerfile sets are known here, not the base image's. Any others are returned in unknown.
func expand(word string, variables []string) (text string, unknown []string, err error) {
	if strings.Count(word, "$") > 256 {
		return "", nil, errors.New("a word may have 256 variables")
	}
	result, err := shell.NewLex('\\').ProcessWordWithMatches(word, shell.EnvsFromSlice(variables))
	if len(result.Result) > maxBytes {
		return "", nil, fmt.Errorf("a value is over %d KiB", maxBytes>>10)
	}
	return result.Result, slices.Sorted(maps.Keys(result.Unmatched)), err
}

func (r *reader) instruction(node *parser.Node) error {
	name := strings.ToUpper(node.Value)
	if name != "COPY" && name != "ADD" && name != "FROM" && name != "HEALTHCHECK" && len(node.Flags) > 0 {
		return fmt.Errorf("builds do not honour %s %s; remove it. For a secret, pass --secret", name, node.Flags[0])
	}
	parsed, err := instructions.ParseInstruction(node)
	if err != nil {
		return err
	}
	if r.Image == "" && name != "FROM" && name != "ARG" {
		return fmt.Errorf("%s comes before FROM; move it below", name)
	}
	switch in := parsed.(type) {
	case *instructions.Stage:
		return r.from(in)
	case *instructions.ArgCommand:
		return r.arg(in)
	case *instructions.EnvCommand:
		return r.setEnv(in)
	case *instructions.RunCommand:
		return r.run(in)
	case *instructions.CopyCommand:
		return r.copy(node, in.SourcesAndDest, in.Chown, in.Chmod)
	case *instructions.AddCommand:
		return r.addFiles(node, in)
	case *instructions.UserCommand:
		r.add(v1alpha1.StepUser, in.User)
	case *instructions.WorkdirCommand:
		r.add(v1alpha1.StepWorkdir, in.Path)
	case *instructions.CmdCommand:
		r.add(v1alpha1.StepCmd, r.command(in.ShellDependantCmdLine)...)
	case *instructions.EntrypointCommand:
		r.add(v1alpha1.StepEntrypoint, r.command(in.ShellDependantCmdLine)...)
	case *instructions.ShellCommand:
		r.shell = in.Shell
	case *instructions.LabelCommand, *instructions.MaintainerCommand, *instructions.StopSignalCommand:
		r.note(name + " has no effect on a sandbox")
	case *instructions.ExposeCommand:
		r.note("EXPOSE has no effect, since the router reaches every port")
	case *instructions.VolumeCommand:
		r.note("VOLUME has no effect; give a sandbox a volume with --volume")
	case *instructions.HealthCheckCommand:
		r.note("HEALTHCHECK has no effect; --ready makes a sandbox wait for a command")
	default:
		return fmt.Errorf("builds do not honour %s; remove it", name)
	}
	return nil
}
