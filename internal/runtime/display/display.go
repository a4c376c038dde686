// Package display formats commands and times for people, in the same way for the CLI and the console.
package display

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// CommandLine joins arguments into a command line, with shell quoting where it is needed.
func CommandLine(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'$`\\|&;<>()*?[]#~{}!") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Age is the time since an event, as kubectl shows it.
func Age(since time.Time) string { return duration.HumanDuration(max(time.Since(since), 0)) }

// Shorten cuts text to a number of characters, and marks the cut.
func Shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
