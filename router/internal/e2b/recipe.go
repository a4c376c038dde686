package e2b

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
)

// startRequest is the body of the call that starts a build.
type startRequest struct {
	FromImage, FromTemplate string
	FromImageRegistry       any
	Force                   bool
	StartCmd, ReadyCmd      string
	Steps                   []struct {
		Type, FilesHash string
		Args            []string
		Force           bool
	}
}

// firstSteps set an image up as E2B's own builds do: they add the user `user`, and switch to that user and its home
// folder.
var firstSteps = []v1alpha1.BuildStep{
	{Kind: v1alpha1.StepAddUser, Args: []string{"user"}, Title: "Add the user `user`"},
	{Kind: v1alpha1.StepUser, Args: []string{"user"}},
	{Kind: v1alpha1.StepWorkdir, Args: []string{"/home/user"}},
}

// recipe returns the steps in Paddock's form.
func (r *startRequest) recipe() (*v1alpha1.Recipe, error) {
	if r.FromImageRegistry != nil {
		return nil, notServed("a registry's credentials in a build, since an operator gives the builder those")
	}
	if (r.FromImage == "") == (r.FromTemplate == "") {
		return nil, badRequest("a build needs either fromImage or fromTemplate")
	}
	recipe := &v1alpha1.Recipe{Image: r.FromImage, FromTemplate: r.FromTemplate}
	recipe.Steps = append(recipe.Steps, firstSteps[:addedSteps(r.FromTemplate)]...)
	for i, given := range r.Steps {
		arg := func(i int) string { return append(given.Args, make([]string, 4)...)[i] }
		step := v1alpha1.BuildStep{NoCache: given.Force, Title: buildwire.Title(given.Type + " " + strings.Join(given.Args, " "))}
		switch count := len(given.Args); {
		case given.Type == "RUN" && count > 0:
			step.Kind, step.Args, step.User = v1alpha1.StepRun, []string{"/bin/sh", "-c", withBash, "sh", arg(0)}, word(arg(1))
		case given.Type == "COPY" && count > 1 && buildwire.IsHash(given.FilesHash):
			step.Kind, step.Files = v1alpha1.StepCopy, keysHash(given.FilesHash)
			step.Args = []string{beforeWildcards(arg(0)), word(arg(1))}
			step.User, step.Mode = word(arg(2)), arg(3)
			// Unless one is named, the owner is the build's present user.
			step.User = cmp.Or(step.User, lastUser(recipe.Steps), word("user"))
		case given.Type == "ENV" && count%2 == 0:
			step.Kind = v1alpha1.StepEnv
			for j := 0; j < count; j += 2 {
				step.Args = append(step.Args, given.Args[j], word(given.Args[j+1]))
			}
		case given.Type == "USER" && count > 0:
			step.Kind, step.Args = v1alpha1.StepUser, []string{word(arg(0))}
		case given.Type == "WORKDIR" && count > 0:
			step.Kind, step.Args = v1alpha1.StepWorkdir, []string{word(arg(0))}
		default:
			return nil, badRequest(
				"step %d is %.20q with %d args; builds take RUN, COPY with a filesHash, ENV, USER and WORKDIR",
				i+1, given.Type, count)
		}
		recipe.Steps = append(recipe.Steps, step)
	}
	recipe.Steps[0].NoCache = r.Force
	return recipe, nil
}

// addedSteps returns how many of firstSteps a build gets. A build from a template keeps that template's user and
// folder.
func addedSteps(fromTemplate string) int {
	if fromTemplate != "" {
		return 1
	}
	return len(firstSteps)
}

// withBash runs a script with bash, as E2B does, in an image that has it.
const withBash = `if command -v bash >/dev/null; then exec bash -c "$1"; fi; exec /bin/sh -c "$1"`

func lastUser(steps []v1alpha1.BuildStep) (user string) {
	for _, step := range steps {
		if step.Kind == v1alpha1.StepUser {
			user = step.Args[0]
		}
	}
	return user
}

// quotable matches what would end or change a word in double quotes. An escaped dollar sign stays as it is.
var quotable = regexp.MustCompile(`\\\$|[\\"]`)

// word quotes a value for a build step, so that variables in it are expanded and everything else is literal.
func word(value string) string {
	if value == "" {
		return ""
	}
	return `"` + quotable.ReplaceAllStringFunc(value, func(match string) string {
		if match == `\$` {
			return match
		}
		return `\` + match
	}) + `"`
}

// beforeWildcards returns the folder below which the SDK has matched a pattern, or else the whole path.
func beforeWildcards(pattern string) string {
	if i := strings.IndexAny(pattern, "*?[{"); i >= 0 {
		return path.Dir(pattern[:i] + "x")
	}
	return path.Clean(pattern)
}
