package variables

import (
	"maps"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
)

func FuzzParsedVariablesSurviveARestart(f *testing.F) {
	for _, seed := range []string{`{"A": "1", "b.c": "x=\n\"é<"}`, `{"A=B": ""}`, `{"A": "\u0000"}`, `{"A": "\ud800"}`, `null`, `{"A": 1}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		dir := t.TempDir()
		if err := Open(dir, &gate.Gate{}).Add(parsed); err != nil {
			t.Fatal(err)
		}
		kept := Open(dir, &gate.Gate{}).All()
		if !maps.Equal(kept, parsed) {
			t.Errorf("%q came back as %q", parsed, kept)
		}
		for _, entry := range Environ(kept) {
			if name, value, _ := strings.Cut(entry, "="); name == "" || kept[name] != value || strings.Contains(entry, "\x00") {
				t.Errorf("a program would misread %q", entry)
			}
		}
	})
}
