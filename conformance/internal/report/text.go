package report

import (
	"strings"
	"unicode"
)

// printable replaces control characters, so that a sandbox's output cannot send escape sequences to a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

func indent(text, prefix string) string {
	return prefix + strings.ReplaceAll(printable(strings.TrimRight(text, "\n")), "\n", "\n"+prefix) + "\n"
}

func (f *Failure) brief() string {
	return "Expected:   " + f.Expected + "\nSeen:       " + f.Seen + "\nLikely fix: " + f.Fix + "\n"
}

func (f *Failure) text() string {
	text := f.brief()
	if len(f.Events) > 0 {
		text += "Events:\n" + indent(strings.Join(f.Events, "\n"), "  ")
	}
	if len(f.Logs) > 0 {
		text += "Logs:\n" + indent(strings.Join(f.Logs, "\n"), "  ")
	}
	return text
}

// Remark is why a case was not run, or what it measured.
func (c Case) Remark() string {
	return joined(c.Measurements, Measurement.String, c.Reason)
}
