package mcpserver

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEdit(t *testing.T) {
	for _, c := range []struct {
		content    string
		edit       editInput
		want, says string
	}{
		{"a\nb\xff\n", editInput{Old: "b", New: "$1"}, "a\n$1\xff\n", "on line 2"},
		{"a\nb\na\n", editInput{Old: "a", New: "", All: true}, "\nb\n\n", "2 occurrences"},
		{"a\r\nb\r\n", editInput{Old: "a\nb", New: "a\r\nc\nb"}, "a\r\nc\r\nb\r\n", "on line 1"},
		{"a\r\nb\nc", editInput{Old: "b\nc", New: "d\ne"}, "a\r\nd\ne", "on line 2"},
		{"a\nb\na\n", editInput{Old: "a", New: "c"}, "", "first on line 1 and last on line 3"},
		{"aaa", editInput{Old: "aa", New: "c"}, "", "more than once"},
		{"a", editInput{Old: "b", New: "c"}, "", "not in the file"},
		{"a", editInput{New: "c"}, "", "old_text is empty"},
		{strings.Repeat("a", 1<<20), editInput{Old: "a", New: strings.Repeat("b", 1<<20), All: true}, "", "up to 8 MiB"},
	} {
		got, says, err := c.edit.apply(c.content)
		if err != nil {
			says = err.Error()
		}
		if got != c.want || !strings.Contains(says, c.says) || (err != nil) != (c.want == "") {
			t.Errorf("%.20q in %.20q: got %.20q, %s", c.edit.Old, c.content, got, says)
		}
	}
}

func TestAnEditIsMadeOnlyWhereItIsUnambiguous(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(least, most int) string {
		letters := make([]byte, least+random.IntN(most))
		for i := range letters {
			letters[i] = "ab\n"[random.IntN(3)]
		}
		return string(letters)
	}
	for range 5000 {
		content, edit := text(0, 12), editInput{Old: text(1, 3), New: text(0, 3)}
		var results []string
		for i := range content {
			if rest, found := strings.CutPrefix(content[i:], edit.Old); found {
				results = append(results, content[:i]+edit.New+rest)
			}
		}
		if got, _, err := edit.apply(content); (err == nil) != (len(results) == 1) || (err == nil && got != results[0]) {
			t.Fatalf("%+v in %q: got %q, %v; it could mean %q", edit, content, got, err, results)
		}
	}
}
