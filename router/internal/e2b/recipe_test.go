package e2b

import (
	"strings"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/shell"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestOnlyVariablesCountInAValue(t *testing.T) {
	for value, want := range map[string]string{
		`$A:/bin`: "a:/bin", `${A}x`: "ax", `\$A`: "$A", `it's "so"`: `it's "so"`, `C:\dir\`: `C:\dir\`, "two  words\n": "two  words\n", ``: ``,
	} {
		if got, _, err := shell.NewLex('\\').ProcessWord(word(value), shell.EnvsFromSlice([]string{"A=a"})); err != nil || got != want {
			t.Errorf("%q became %q: %v", value, got, err)
		}
	}
}

func TestAPatternStandsForTheFolderBeforeItsWildcards(t *testing.T) {
	for pattern, want := range map[string]string{"*.py": ".", "src/**/*.py": "src", "src/a*": "src", "./src/": "src", "a.txt": "a.txt", ".": "."} {
		if got := beforeWildcards(pattern); got != want {
			t.Errorf("%s gives %s", pattern, got)
		}
	}
}

func FuzzAlias(f *testing.F) {
	for _, text := range []string{"app", "app:default", "App", "my_app:v1.2", "team/app", "_", strings.Repeat("a", 128) + ":b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name := parseAlias(text)
		if object := name.objectName(); len(validation.IsDNS1123Label(object)) > 0 {
			t.Errorf("%q becomes %q", text, object)
		}
		if other := (alias{name.name, name.tag + "2"}); other.objectName() == name.objectName() {
			t.Errorf("%v and %v share a template", name, other)
		}
	})
}
