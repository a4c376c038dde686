package files

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// draftName matches the name of a draft, which is the temporary file that holds an upload until it is complete. Package
// tarball creates drafts too.
var draftName = regexp.MustCompile(`^\.(upload|replace|paddock)-[A-Z2-7]{26}$`)

// IsDraft reports whether a path is the temporary file of an unfinished upload.
func IsDraft(path string) bool { return draftName.MatchString(filepath.Base(path)) }

// replacingDraft is the name prefix of a draft that will replace an existing file. It lets a Watch tell a replacement
// from a new file.
const replacingDraft = ".replace-"

func newDraft(folder string) string { return filepath.Join(folder, ".upload-"+rand.Text()) }

// WriteOptions says how to write a file. Its zero value is fine.
type WriteOptions struct {
	// Size, if above zero, is the approximate length of the content, so that an upload which cannot fit is refused at
	// once.
	Size int64
	// Mode, if set, has the permissions. Otherwise a new file gets 0644, and a replaced one keeps its own.
	Mode *fs.FileMode
	// Executable lets whoever may read the file run it.
	Executable bool
	// CreateOnly fails with fs.ErrExist if the path is taken.
	CreateOnly bool
	// Append adds to the file in place. Mode then applies only to a new file.
	Append bool
	// ReplaceLink replaces a symbolic link at the end of the path, instead of writing to its target. The rest of the
	// path must contain no links.
	ReplaceLink bool
	// Owner, if set, becomes the file's owner. Otherwise a replaced file keeps its owner. Append ignores both Owner and
	// Metadata.
	Owner *Owner
	// Metadata is stored with the file. A replaced file's old metadata is dropped.
	Metadata map[string]string
}

// Write replaces a file with content, creating its parents. Readers see the old file or the whole new one.
func (s *Service) Write(path string, content io.Reader, opts WriteOptions) error {
	if strings.HasSuffix(path, "/") {
		return ErrNotFile
	}
	if !opts.ReplaceLink {
		var err error
		if path, err = resolve(path); err != nil {
			return err
		}
	}
	content = s.arriving(path, content, opts.Size)
	return s.change(func() error {
		old, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = os.MkdirAll(filepath.Dir(path), 0o755)
		case err != nil:
		case opts.CreateOnly:
			err = syscall.EEXIST
		case old.Mode().Type() == fs.ModeSymlink:
			old = nil
		case !old.Mode().IsRegular():
			err = ErrNotFile
		}
		switch {
		case err != nil:
			return err
		case opts.Append && !opts.CreateOnly && old == nil:
			return fill(path, os.O_CREATE|os.O_APPEND, new(opts.permissions(nil)), content)
		case opts.Append && !opts.CreateOnly:
			return fill(path, os.O_APPEND, nil, content)
		default:
			return s.replace(path, old, content, opts)
		}
	})
}

func (o WriteOptions) permissions(old fs.FileInfo) fs.FileMode {
	mode := fs.FileMode(0o644)
	if o.Mode != nil {
		mode = o.Mode.Perm()
	} else if old != nil {
		mode = old.Mode().Perm()
	}
	if o.Executable {
		mode |= mode & 0o444 >> 2
	}
	return mode
}

// replace puts all of content in a draft first, so that an upload which breaks off leaves the old file as it was.
func (s *Service) replace(path string, old fs.FileInfo, content io.Reader, opts WriteOptions) error {
	draft, mode := newDraft(filepath.Dir(path)), opts.permissions(old)
	if old != nil {
		draft = filepath.Join(filepath.Dir(path), replacingDraft+rand.Text())
	}
	// A writable file can be in a folder that is not writable. Put the draft in the work folder then, and overwrite the
	// file in place below.
	if old != nil && !writable(filepath.Dir(path)) && writable(path) {
		draft = newDraft(s.dir)
	}
	defer os.Remove(draft)
	if err := fill(draft, os.O_CREATE|os.O_EXCL, &mode, content); err != nil {
		return err
	}
	if err := addMetadata(draft, opts.Metadata); err != nil {
		return err
	}
	if err := opts.Owner.give(draft); err != nil {
		return err
	}
	if opts.CreateOnly {
		return os.Link(draft, path) // Unlike a rename, this fails if another writer came first.
	}
	if old == nil {
		return os.Rename(draft, path)
	}
	if owner, ok := old.Sys().(*syscall.Stat_t); ok && opts.Owner == nil {
		// Keep the old owner. Only root can do so for another user's file.
		_ = os.Chown(draft, int(owner.Uid), int(owner.Gid))
	}
	err := os.Rename(draft, path)
	if err != nil && writable(path) {
		// The rename fails if the folder is not writable, or if the file is a mount point as /etc/hosts is. Overwrite
		// the file in place instead.
		if err = overwrite(path, draft); err == nil {
			err = replaceMetadata(path, opts.Metadata)
		}
		if err == nil && mode != old.Mode().Perm() {
			_ = os.Chmod(path, mode) // Only the file's owner can, and the content has been written by now.
		}
	}
	return err
}

func writable(path string) bool {
	const writeAccess = 2
	return syscall.Access(path, writeAccess) == nil
}

func overwrite(path, draft string) error {
	whole, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer whole.Close()
	return fill(path, os.O_TRUNC, nil, whole)
}

// fill opens a file for writing with the given flags, and copies content to it. If mode is given, the file gets exactly
// that mode, regardless of the umask.
func fill(path string, flags int, mode *fs.FileMode, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	if mode != nil {
		_ = file.Chmod(*mode) // Some volumes, such as a bucket's, have no modes to set.
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
