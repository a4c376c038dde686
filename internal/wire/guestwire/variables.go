package guestwire

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxEntryBytes is the longest NAME=value that Linux and gVisor pass to a program. With a longer one, no command would
// start.
const maxEntryBytes = 128<<10 - 1

// CheckVariables says why a sandbox cannot have these variables. Its errors never quote a value.
func CheckVariables(variables map[string]string) error {
	if len(variables) > MaxVariables {
		return fmt.Errorf("a sandbox can have %d variables, and these are %d; put the rest in a file", MaxVariables, len(variables))
	}
	total := 0
	for name, value := range variables {
		size := len(name) + len("=") + len(value)
		total += size
		switch before, _, hasEquals := strings.Cut(name, "="); {
		case hasEquals:
			return fmt.Errorf("the name of variable %.64q goes on with an equals sign; give the name and the value apart", before)
		case name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
			return fmt.Errorf("%.64q cannot name a variable; use letters, digits and underscores", name)
		case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
			return fmt.Errorf("the value of variable %.64q must be UTF-8 with no NUL; encode it, for example as base64", name)
		case size > maxEntryBytes:
			return fmt.Errorf("variable %.64q takes %d bytes, and Linux allows %d; put it in a file", name, size, maxEntryBytes)
		}
	}
	if total > MaxVariableBytes {
		return fmt.Errorf("a sandbox's variables can take %d bytes, and these take %d; put the large ones in files", MaxVariableBytes, total)
	}
	return nil
}
