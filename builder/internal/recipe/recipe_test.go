package recipe

import (
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// apply takes steps that are written as a kind and its args, with | between them, and returns the last one's action.
func apply(steps ...string) (s *State, action *Action, err error) {
	s, _ = Begin(v1.Config{Env: []string{"PATH=/bin", "SSL_CERT_FILE=/ca"}, Cmd: []string{"python"}, WorkingDir: "/srv"}, "arm64")
	for _, text := range steps {
		words := strings.Split(text, "|")
		if action, err = s.Apply(v1alpha1.BuildStep{Kind: v1alpha1.StepKind(words[0]), Args: words[1:], Files: "hash"}); err != nil {
			break
		}
	}
	return s, action, err
}

func TestStepsReadAsInADockerfile(t *testing.T) {
	for want, steps := range map[string][]string{
		"run 0 /srv id":                          {"Run|id"},
		"run app:staff /srv/b id U=app":          {"Arg|U|app", "User|$U:staff", "Workdir|a", "Workdir|../b", "Run|id"},
		"run 0 /srv id PATH=/opt:/bin OLD=/bin":  {"Env|PATH|/opt:$PATH|OLD|$PATH", "Run|id"},
		"run 0 /srv id V=arg W=env":              {"Env|V|env", "Arg|V|arg|W|arg", "Env|W|env", "Run|id"},
		"run 0 /srv id TARGETARCH=arm64":         {"Arg|TARGETARCH|$PADDOCK_BUILD_ARCH", "Run|id"},
		"run 0 /srv id A=$PATH B=two words C=no": {`Env|A|'$PATH'|B|"two words"|C|${UNSET:-no}`, "Run|id"},
		"copy   a.txt /srv/":                     {"Copy|a.txt|."},
		"copy   a.txt /":                         {"Copy|a.txt|/"},
		"copy   a.txt /srv/b.txt":                {"Copy|a.txt|b.txt"},
	} {
		_, action, err := apply(steps...)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(slices.Concat(action.Args, action.Env), " "); got != want {
			t.Errorf("%q: got %q, want %q", steps, got, want)
		}
	}
}

func TestTheImageKeepsVariablesAndItsCommandButNoArg(t *testing.T) {
	s, _, _ := apply("Arg|TOKEN|x", "Env|A|1", "Entrypoint|serve")
	if got := strings.Join(slices.Concat(s.Config.Env, s.Config.Entrypoint, s.Config.Cmd), " "); got != "PATH=/bin SSL_CERT_FILE=/ca A=1 serve" {
		t.Errorf("got %q", got)
	}
}

func TestStepsThatAreRefused(t *testing.T) {
	for want, steps := range map[string][]string{
		"matching double-quote": {`Env|A|"open`},
		"the user is empty":     {"User|$UNSET"},
		"cannot have these":     {"Run"},
		"are over 128 KiB":      append([]string{"Env|A|x"}, slices.Repeat([]string{"Env|A|$A$A"}, 60)...),
	} {
		if _, _, err := apply(steps...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
