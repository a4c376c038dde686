package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
		originals, err := s.publishCopy(from, to)
		if err != nil {
			return err
		}
		return removeOriginals(originals)
	})
}

// original is a file, link or folder as it was when it was copied.
type original struct {
	path string
	info fs.FileInfo
}

// removeOriginals removes what was copied, and nothing else. If one volume is mounted at two paths, the copy may have
// replaced its original or be inside it, and removing the whole source would remove the copy too.
func removeOriginals(originals []original) error {
	for _, o := range slices.Backward(originals) {
		if now, err := os.Lstat(o.path); err != nil || !o.info.IsDir() && !os.SameFile(o.info, now) {
			continue
		}
		if err := os.Remove(o.path); err != nil {
			return err
		}
	}
	return nil
}

// Copy is like Move, but keeps the source. The copy appears only once it is complete.
func (s *Service) Copy(from, to string, overwrite bool) error {
	return s.change(func() error {
		if err := prepareDestination(from, to, overwrite); err != nil {
			return err
		}
		_, err := s.publishCopy(from, to)
		return err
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

func (s *Service) publishCopy(from, to string) ([]original, error) {
	draft := newDraft(filepath.Dir(to))
	defer os.RemoveAll(draft)
	originals, err := s.copyTree(from, draft)
	if err != nil {
		return nil, err
	}
	// Set the folders' modes last, because a read-only folder could be neither filled nor removed after a failure.
	for _, o := range slices.Backward(originals) {
		if o.info.IsDir() {
			_ = os.Chmod(draft+o.path[len(from):], o.info.Mode().Perm()) // Some volumes have no modes to set.
		}
	}
	return originals, os.Rename(draft, to)
}

// copyTree copies a tree, and returns what it copied, with each folder before its contents.
func (s *Service) copyTree(from, to string) (originals []original, err error) {
	err = filepath.Walk(from, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Name() == filepath.Base(to) {
			return ErrIntoItself // The copy is being made inside the source, through another mount of the same volume.
		}
		originals = append(originals, original{path, info})
		copied := to + path[len(from):]
		switch info.Mode().Type() {
		case fs.ModeDir:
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
	return originals, err
}
