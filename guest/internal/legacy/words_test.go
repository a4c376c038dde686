package legacy

import (
	"slices"
	"strings"
	"testing"
)

func TestWithoutAShellCommandsAreSplitIntoWords(t *testing.T) {
	for line, want := range map[string][]string{
		" a \t b\n":            {"a", "b"},
		`a 'b c' "d 'e'" f\ g`: {"a", "b c", "d 'e'", "f g"},
		`'' a""b`:              {"", "ab"},
		`"\"\n" '\'`:           {`"\n`, `\`},
		`$HOME && *`:           {"$HOME", "&&", "*"},
	} {
		if got, err := commandArgs("", line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", line, got, err, want)
		}
	}
	for _, line := range []string{`a 'b`, `a "b`, `a\`} {
		if got, err := commandArgs("", line); err == nil {
			t.Errorf("%s: got %q, want an error", line, got)
		}
	}
}

func FuzzSplitWordsSurvivesRequoting(f *testing.F) {
	for _, seed := range []string{`a 'b c' "d\"" e\ f`, `''`, "\xff\\'"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words, err := splitWords(line)
		if err != nil {
			return
		}
		var quoted string
		for _, word := range words {
			quoted += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		if again, err := splitWords(quoted); err != nil || !slices.Equal(again, words) {
			t.Errorf("%q became %q, %v", words, again, err)
		}
	})
}
