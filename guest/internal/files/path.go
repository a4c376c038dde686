package files

import (
	"os"
	"path"
	"strings"
	"syscall"
)

// These match Linux's limits on the length of a path, and on the symbolic links followed to resolve one.
const (
	maxPathBytes = 4096
	maxLinks     = 40
)

// Path converts a name to an absolute path, as a command in the work folder would, with ~ for the home folder. It does
// not clean the path, because a ".." after a symbolic link means the parent of the link's target.
func (s *Service) Path(name string) string {
	if home := os.Getenv("HOME"); path.IsAbs(home) && (name == "~" || strings.HasPrefix(name, "~/")) {
		return home + name[1:]
	}
	if path.IsAbs(name) {
		return name
	}
	return s.dir + "/" + name
}

// Confined converts a name to an absolute path, as agent-sandbox's runtimes do. A leading slash means the work folder,
// unless the name starts with that folder's own path. A name that leads outside the work folder, through ".." or a
// symbolic link, is refused.
func (s *Service) Confined(name string) (string, error) {
	return s.Below(s.realDir, s.relative(name))
}

// ConfinedEntry is like Confined, but does not follow a symbolic link at the end of the name.
func (s *Service) ConfinedEntry(name string) (string, error) {
	return s.EntryBelow(s.realDir, s.relative(name))
}

func (s *Service) relative(name string) string {
	if within(s.dir, name) {
		return strings.TrimPrefix(name, s.dir)
	}
	return name
}

// Below resolves a name relative to folder, and refuses one that leads outside it. The path of folder must contain no
// symbolic links.
func (s *Service) Below(folder, name string) (string, error) {
	resolved, err := resolve(folder + "/" + name)
	if err == nil && !within(folder, resolved) {
		return "", ErrOutside
	}
	return resolved, err
}

// EntryBelow is like Below, but does not follow a symbolic link at the end of the name.
func (s *Service) EntryBelow(folder, name string) (string, error) {
	parent, last := path.Split(strings.TrimRight(name, "/"))
	if last == ".." || last == "." {
		return s.Below(folder, name)
	}
	parent, err := s.Below(folder, parent)
	return path.Join(parent, last), err
}

// Name is the reverse of Confined: it gives a path's name in the work folder, which is "" for the folder itself.
func (s *Service) Name(confined string) string {
	return strings.TrimPrefix(strings.TrimPrefix(confined, s.realDir), "/")
}

func within(folder, name string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}

// resolve returns an absolute path with no links or dots left in it. Unlike filepath.EvalSymlinks, it accepts a path
// whose last elements do not exist.
func resolve(name string) (string, error) {
	resolved, links := "/", 0
	for rest := name; rest != ""; {
		if len(resolved)+len(rest) > maxPathBytes {
			return "", syscall.ENAMETOOLONG
		}
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, step)
		target, err := os.Readlink(next)
		if err != nil { // Not a link. If it is unusable, opening it will say why.
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}
