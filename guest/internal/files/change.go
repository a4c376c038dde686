package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// MakeFolder creates a folder and, if parents is set, its missing parents. An existing folder is left unchanged.
func (s *Service) MakeFolder(path string, mode fs.FileMode, parents bool) error {
	return s.change(func() error {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return nil
		}
		if parents {
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
		}
		if err := os.Mkdir(path, mode); err != nil {
			return err
		}
		_ = os.Chmod(path, mode) // This undoes the umask, on volumes that have modes.
		return nil
	})
}

// MakeLink makes a symbolic link and its parents. It replaces a file or link, but no folder.
func (s *Service) MakeLink(path, target string) error {
	return s.change(func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		draft := newDraft(filepath.Dir(path))
		defer os.Remove(draft)
		if err := os.Symlink(target, draft); err != nil {
			return err
		}
		return os.Rename(draft, path)
	})
}

// SetMode sets a path's permissions, following symbolic links.
func (s *Service) SetMode(path string, mode fs.FileMode) error {
	return s.change(func() error { return os.Chmod(path, mode) })
}

// Remove removes a file, a link or an empty folder. With recursive, the folder need not be empty.
func (s *Service) Remove(path string, recursive bool) error {
	return s.change(func() error {
		if _, err := os.Lstat(path); err != nil || !recursive {
			return os.Remove(path)
		}
		return os.RemoveAll(path)
	})
}

// Move renames a file, link or folder, creating the destination's parents. The destination must not exist, except
// that with overwrite a file replaces a file.
func (s *Service) Move(from, to string, overwrite bool) error {
	return s.change(func() error {
		if err := prepareDestination(from, to, overwrite); err != nil {
			return err
		}
		if err := os.Rename(from, to); !errors.Is(err, syscall.EXDEV) {
			return err
		}
		if err := s.publishCopy(from, to); err != nil {
			return err
		}
		return os.RemoveAll(from)
	})
}

// Copy is like Move, but keeps the source. The copy appears only once it is complete.
func (s *Service) Copy(from, to string, overwrite bool) error {
	return s.change(func() error {
		if err := prepareDestination(from, to, overwrite); err != nil {
			return err
		}
		return s.publishCopy(from, to)
	})
}

func prepareDestination(from, to string, overwrite bool) error {
	source, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if within(from, to) {
		return ErrIntoItself
	}
	if taken, err := os.Lstat(to); err == nil && (!overwrite || taken.IsDir() || source.IsDir()) {
		return syscall.EEXIST
	}
	return os.MkdirAll(filepath.Dir(to), 0o755)
}

func (s *Service) publishCopy(from, to string) error {
	draft := newDraft(filepath.Dir(to))
	defer os.RemoveAll(draft)
	modes := map[string]fs.FileMode{}
	if err := s.copyTree(from, draft, modes); err != nil {
		return err
	}
	// Set the folders' modes last, because a read-only folder could be neither filled nor removed after a failure.
	for folder, mode := range modes {
		_ = os.Chmod(folder, mode) // Some volumes have no modes to set.
	}
	return os.Rename(draft, to)
}

// copyTree copies a tree, and records in modes the final mode of each folder that it creates.
func (s *Service) copyTree(from, to string, modes map[string]fs.FileMode) error {
	return filepath.Walk(from, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		copied := to + path[len(from):]
		switch info.Mode().Type() {
		case fs.ModeDir:
			modes[copied] = info.Mode().Perm()
			return os.Mkdir(copied, 0o700)
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return os.Symlink(target, copied)
		default:
			file, _, err := s.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			return fill(copied, os.O_CREATE|os.O_EXCL, new(info.Mode().Perm()), s.arriving(copied, file, info.Size()))
		}
	})
}
