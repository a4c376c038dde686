package workspace

import (
	"cmp"
	"path"
	"strings"
	"syscall"
)

// The kernel's own limits.
const (
	maxNameBytes = 4096
	maxLinks     = 40
)

// resolve returns name with no links or dots left in it; its end need not exist.
//
// os.Root alone would do on Linux. But it finds links by opening each folder with
// O_NOFOLLOW|O_DIRECTORY, and gVisor follows a link when given both flags.
func (w *Workspace) resolve(name string) (string, error) {
	if path.IsAbs(name) {
		return "", ErrOutside
	}
	resolved, links := ".", 0
	for rest := name; rest != ""; {
		if len(resolved)+len(rest) > maxNameBytes {
			return "", syscall.ENAMETOOLONG
		}
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, cmp.Or(step, "."))
		if next == ".." {
			return "", ErrOutside
		}
		target, err := w.root.Readlink(next)
		if err != nil { // Not a link. If it is unusable, opening it will say why.
			resolved = next
			continue
		}
		if path.IsAbs(target) {
			return "", ErrOutside
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}
