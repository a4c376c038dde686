package containerd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// What the installer adds to a file of someone else's lies between these lines. So it can be taken out again to the
// byte, whatever has been edited around it.
const (
	blockBegin = "# BEGIN Paddock's gVisor installer"
	blockEnd   = "# END Paddock's gVisor installer"
)

var (
	anyBlock    = regexp.MustCompile(`(?s)\r?\n` + blockBegin + `\r?\n.*?` + blockEnd + `(\r?\n|$)`)
	importsList = regexp.MustCompile(`(?m)^[ \t]*["']?imports["']?[ \t]*=[ \t]*\[`)
)

func block(body string) string { return "\n" + blockBegin + "\n" + body + blockEnd + "\n" }

// listItem goes at the start of a list that exists, where it needs to know nothing of the other items.
func listItem(pattern string) string { return fmt.Sprintf("%q, ", pattern) }

// withoutAdditions undoes withImport, and the adding of a block.
func withoutAdditions(text, pattern string) string {
	return strings.Replace(anyBlock.ReplaceAllString(text, ""), listItem(pattern), "", 1)
}

// withImport makes a config import a pattern too. The pattern has a wildcard, so it does no harm when it matches nothing.
func withImport(text, pattern string) (string, error) {
	before, err := parse(text)
	if err != nil {
		return "", err
	}
	if before.Imports == nil {
		return block(fmt.Sprintf("imports = [%q]\n", pattern)) + text, nil
	}
	// The key may also stand in a string or a table, so each candidate is checked.
	for _, match := range importsList.FindAllStringIndex(text, -1) {
		edited := text[:match[1]] + listItem(pattern) + text[match[1]:]
		if after, err := parse(edited); err == nil && slices.Equal(*after.Imports, append([]string{pattern}, *before.Imports...)) {
			return edited, nil
		}
	}
	return "", errors.New("its imports are written in a way that the installer cannot edit; add " + pattern + " to them yourself")
}
