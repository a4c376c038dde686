// Package recipe interprets a build's steps. It tracks the image's configuration, and works out what the sandbox has to
// run for each step.
package recipe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/templatespec"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
)

const (
	defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// maxEnvBytes bounds all the variables together, at the size that Linux allows for a single one. It also stops a
	// recipe that doubles a variable at each step.
	maxEnvBytes = 128 << 10
)

// State is the image configuration and the variables that result from the steps applied so far.
type State struct {
	Config v1.Config
	// NamesUser and NamesCommand are true once a step has set the user or the command. Values inherited from the base
	// image do not count.
	NamesUser, NamesCommand bool

	baseEnv []string
	// env holds the variables that steps see: the image's, and those from Arg steps. If a name occurs twice, the later
	// entry wins.
	env []string
	// platform holds the OS and architecture variables. They are expanded in a step's arguments, but are not in the
	// environment of its command.
	platform   []string
	hasCmdStep bool
}

// Action is what the sandbox has to run for a step. Together with the files that earlier steps left, it determines the
// step's result, so it serves as part of the cache key.
type Action struct {
	// Args are the arguments for `paddock-guest build`.
	Args []string
	// Env adds to the base image's variables, and overrides those of the same name.
	Env []string
	// Files is the hash of the uploaded archive to pass as standard input, or empty if there is none.
	Files string
}

// Key returns a string that identifies the action in the step cache.
func (a *Action) Key() string {
	text, _ := json.Marshal(a) // Marshalling strings cannot fail.
	return string(text)
}

// Begin returns the state before any step, given the base image's configuration.
func Begin(config v1.Config, architecture string) (*State, error) {
	if len(config.OnBuild) > 0 {
		return nil, errors.New("the first image has ONBUILD instructions, which builds do not run; start from one that has none")
	}
	s := &State{Config: *config.DeepCopy(), baseEnv: config.Env}
	if s.Lookup("PATH") == "" {
		s.Config.Env = append(s.Config.Env, defaultPath)
	}
	s.env = slices.Clone(s.Config.Env)
	for name, value := range map[string]string{"OS": "linux", "ARCH": architecture, "PLATFORM": "linux/" + architecture, "VARIANT": ""} {
		s.platform = append(s.platform, buildwire.PlatformPrefix+name+"="+value)
	}
	return s, nil
}

// Inherit copies the working directory and the user-set variables from the container of a template that Paddock wrote.
// They may be set only on the template and not in its image.
func (s *State) Inherit(parent corev1.Container) {
	s.Config.WorkingDir = parent.WorkingDir
	for _, variable := range templatespec.UsersEnv(parent) {
		entry := variable.Name + "=" + variable.Value
		s.Config.Env = append(slices.DeleteFunc(s.Config.Env, sameName(entry)), entry)
	}
	s.env = slices.Clone(s.Config.Env)
}

// Lookup returns the value of one of the image's variables.
func (s *State) Lookup(name string) string {
	value, _ := shell.EnvsFromSlice(s.Config.Env).Get(name)
	return value
}

// Apply updates the state for a step, and returns what the sandbox has to run. The action is nil if the step changes
// only the configuration.
func (s *State) Apply(step v1alpha1.BuildStep) (action *Action, err error) {
	words := &expander{variables: slices.Concat(s.platform, s.env)}
	switch count := len(step.Args); {
	case step.Kind == v1alpha1.StepRun && count > 0:
		user := cmp.Or(words.expand(step.User), s.Config.User, "0")
		action = &Action{Args: append([]string{"run", user, s.absolute(".")}, step.Args...), Env: s.addedEnv()}
	case step.Kind == v1alpha1.StepCopy && count == 2 && step.Files != "":
		destination := words.expand(step.Args[1])
		if path.Base(destination) == "." || strings.HasSuffix(destination, "/") {
			destination = strings.TrimSuffix(s.absolute(destination), "/") + "/"
		} else {
			destination = s.absolute(destination)
		}
		action = &Action{Args: []string{"copy", words.expand(step.User), step.Mode, step.Args[0], destination}, Files: step.Files}
	case step.Kind == v1alpha1.StepEnv && count%2 == 0:
		s.Config.Env, s.env = words.assign(s.Config.Env, step.Args), words.assign(s.env, step.Args)
	case step.Kind == v1alpha1.StepArg && count%2 == 0:
		s.env = words.assign(s.env, step.Args)
	case step.Kind == v1alpha1.StepUser && count == 1:
		s.Config.User, s.NamesUser = words.expand(step.Args[0]), true
		if s.Config.User == "" && words.err == nil {
			return nil, errors.New("the user is empty; set the variable that names it")
		}
	case step.Kind == v1alpha1.StepWorkdir && count == 1:
		if s.Config.WorkingDir = s.absolute(words.expand(step.Args[0])); s.Config.WorkingDir != "/" {
			action = &Action{Args: []string{"mkdir", s.Config.User, s.Config.WorkingDir}}
		}
	case step.Kind == v1alpha1.StepAddUser && count == 1:
		action = &Action{Args: []string{"add-user", words.expand(step.Args[0])}}
	case step.Kind == v1alpha1.StepCmd:
		s.Config.Cmd, s.NamesCommand, s.hasCmdStep = step.Args, true, true
	case step.Kind == v1alpha1.StepEntrypoint:
		// As in Docker, a new entrypoint clears the base image's Cmd, which was meant for the old entrypoint.
		if s.Config.Entrypoint, s.NamesCommand = step.Args, true; !s.hasCmdStep {
			s.Config.Cmd = nil
		}
	default:
		return nil, fmt.Errorf("a step of the kind %s cannot have these %d args, or lacks its files; see `kubectl explain sandboxbuild.spec.recipe.steps`", step.Kind, count)
	}
	return action, words.err
}

func (s *State) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", s.Config.WorkingDir, name)
}

// addedEnv returns the variables that differ from the base image's. The sandbox already has the others, and passing
// them again would override values that the guest has to replace, such as SSL_CERT_FILE.
func (s *State) addedEnv() []string {
	return slices.DeleteFunc(slices.Clone(s.env), func(entry string) bool { return slices.Contains(s.baseEnv, entry) })
}

func sameName(entry string) func(string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return func(other string) bool { return strings.HasPrefix(other, name+"=") }
}

// expander expands variables and quotes in a step's arguments by Dockerfile rules. It uses the variables as they were
// before the step, and remembers the first error.
type expander struct {
	variables []string
	err       error
}

func (e *expander) expand(word string) string {
	// Limit the number of variables first, so that the expansion cannot allocate a huge string.
	if strings.Count(word, "$") > 256 {
		e.err = cmp.Or(e.err, errors.New("a word may have 256 variables"))
		return ""
	}
	text, _, err := shell.NewLex('\\').ProcessWord(word, shell.EnvsFromSlice(e.variables))
	e.err = cmp.Or(e.err, err)
	return text
}

func (e *expander) assign(env, pairs []string) []string {
	for pair := range slices.Chunk(pairs, 2) {
		entry := pair[0] + "=" + e.expand(pair[1])
		env = append(slices.DeleteFunc(env, sameName(entry)), entry)
		if pair[0] == "" || strings.ContainsAny(pair[0], "=\x00") {
			e.err = cmp.Or(e.err, fmt.Errorf("%.80q cannot name a variable", pair[0]))
		} else if len(strings.Join(env, " ")) > maxEnvBytes {
			e.err = cmp.Or(e.err, fmt.Errorf("the variables are over %d KiB; put larger things in a file", maxEnvBytes>>10))
		}
		if e.err != nil {
			break
		}
	}
	return env
}
