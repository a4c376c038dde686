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

// These marker lines surround what the installer adds to a file that it does not own. The addition can then be removed
// exactly, even if the rest of the file has been edited since.
const (
	blockBegin = "# BEGIN Paddock's gVisor installer"
	blockEnd   = "# END Paddock's gVisor installer"
)

var (
	anyBlock    = regexp.MustCompile(`(?s)\r?\n` + blockBegin + `\r?\n.*?` + blockEnd + `(\r?\n|$)`)
	importsList = regexp.MustCompile(`(?m)^[ \t]*["']?imports["']?[ \t]*=[ \t]*\[`)
)

func block(body string) string { return "\n" + blockBegin + "\n" + body + blockEnd + "\n" }

// listItem returns the text to insert at the start of an existing TOML list. Inserting it there works however the other
// items are written.
func listItem(pattern string) string { return fmt.Sprintf("%q, ", pattern) }

// withoutAdditions returns the text without the installer's marked blocks and without the import that withImport added.
func withoutAdditions(text, pattern string) string {
	return strings.Replace(anyBlock.ReplaceAllString(text, ""), listItem(pattern), "", 1)
}

// withImport adds a pattern to a config's imports. The pattern has a wildcard, so containerd accepts it even when no
// file matches.
func withImport(text, pattern string) (string, error) {
	before, err := parse(text)
	if err != nil {
		return "", err
	}
	if before.Imports == nil {
		return block(fmt.Sprintf("imports = [%q]\n", pattern)) + text, nil
	}
	// The same text may also occur inside a string or a table. So try each match, and parse the result to see whether
	// the top-level list changed.
	for _, match := range importsList.FindAllStringIndex(text, -1) {
		edited := text[:match[1]] + listItem(pattern) + text[match[1]:]
		if after, err := parse(edited); err == nil && slices.Equal(*after.Imports, append([]string{pattern}, *before.Imports...)) {
			return edited, nil
		}
	}
	return "", errors.New("its imports are written in a way that the installer cannot edit; add " + pattern + " to them yourself")
}

// sharedFile is a config file that the installer edits but does not own. current is its text on disk, and original is
// that text without the installer's additions.
type sharedFile struct {
	// path has its symlinks resolved, so that writing the file does not replace a symlink.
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

// with returns the edited text, or the current text if that already has the addition in one of the given forms.
// Rewriting the file only to move the addition would restart containerd needlessly.
func (f sharedFile) with(edited string, forms ...string) journal.File {
	for _, addition := range forms {
		if strings.Contains(f.current, addition) && strings.Contains(edited, addition) {
			return journal.Text(f.current)
		}
	}
	return journal.Text(edited)
}
