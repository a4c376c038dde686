package job

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestOutputBecomesPlainLines(t *testing.T) {
	var r reporter
	for _, piece := range []string{"\x1b[31mre", "d\x1b[0m\r\n10%\r50%\r", "100%\nZoë\xff\nno end"} {
		fmt.Fprint(&r, piece)
	}
	if got := r.lastOutput(); got != "red\n100%\nZoë?\nno end" {
		t.Errorf("got %q", got)
	}
	if r.say("next"); r.lastOutput() != "nothing" {
		t.Errorf("a silent step has the output %q", r.lastOutput())
	}
}

func TestAReaderKeepsItsPlaceInALongLog(t *testing.T) {
	var r reporter
	for i := range 50_000 {
		fmt.Fprintln(&r, i)
	}
	if lines, missed := r.status.LogFrom(49_998); missed != 0 || !slices.Equal(lines, []string{"49998", "49999"}) {
		t.Errorf("got %q, and missed %d", lines, missed)
	}
	if lines, missed := r.status.LogFrom(10); missed == 0 || lines[0] != fmt.Sprint(10+missed) || len(strings.Join(lines, `","`)) > maxLogBytes {
		t.Errorf("missed %d, and got %d lines from %s", missed, len(lines), lines[0])
	}
}

func FuzzOutput(f *testing.F) {
	f.Add([]byte("a\x1b]0;title\x07\r\n\u009b2J" + strings.Repeat("é", 2000)))
	f.Fuzz(func(t *testing.T, output []byte) {
		var r reporter
		_, _ = r.Write(output)
		r.say("end")
		for _, line := range r.status.Log {
			if len(line) > maxLineBytes || !utf8.ValidString(line) || strings.ContainsFunc(line, func(c rune) bool { return c != '\t' && unicode.IsControl(c) }) {
				t.Errorf("the log has %q", line)
			}
		}
	})
}
