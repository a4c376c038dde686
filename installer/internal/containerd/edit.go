package containerd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/installer/internal/journal"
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

// sharedFile is someone else's, and may have the installer's additions.
type sharedFile struct {
	// path has its links followed, so that a link stays one.
	path              string
	current, original string
}

func open(path, ownPattern string) (sharedFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return sharedFile{}, err
	}
	file := sharedFile{path: path, current: string(text), original: withoutAdditions(string(text), ownPattern)}
	if file.original == k3sBase {
		file.original = ""
	}
	return file, nil
}

func (f sharedFile) restored() journal.File {
	if f.original == "" {
		return journal.File{}
	}
	return journal.Text(f.original)
}

func (f sharedFile) withBlock(base, body string) journal.File {
	return f.with(base+block(body), block(body))
}

// with keeps a file that has the addition already, in any of its forms. Moving it would restart containerd for nothing.
func (f sharedFile) with(edited string, forms ...string) journal.File {
	for _, addition := range forms {
		if strings.Contains(f.current, addition) && strings.Contains(edited, addition) {
			return journal.Text(f.current)
		}
	}
	return journal.Text(edited)
}
