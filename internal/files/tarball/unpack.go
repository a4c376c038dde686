package tarball

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/files/sparse"
)

// MaxEntries bounds an archive.
const MaxEntries = 1_000_000

// maxSparseBytes limits the total expanded size of entries in GNU's sparse format. In that format a few bytes can
// describe a file so large that reading it would take years.
const maxSparseBytes = 64 << 30

// ErrUnsafe means that an entry would have been written outside the folder, or through a link.
var ErrUnsafe = errors.New("the archive has an entry that leaves its folder")

// Unpack calls UnpackWith with the guest's options: the sender decides whether the target folder gets the source's
// mode.
func Unpack(r io.Reader, root *os.Root, skipped func(name string)) error {
	return UnpackWith(r, root, Options{Skipped: skipped, RootMode: true})
}

// UnpackWith adds an archive's files and folders to root, with those symbolic links that stay inside root. A file is
// replaced only once all of it has arrived, and its blocks of zeros become holes. Owners and the setuid, setgid and
// sticky bits are not restored. A folder that already existed keeps its mode.
func UnpackWith(r io.Reader, root *os.Root, opts Options) error {
	u := unpacker{Options: opts, archive: tar.NewReader(r), root: root, checked: ".", modes: folderModes{root: root}}
	defer u.modes.finish()
	for range MaxEntries {
		header, err := u.archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		if err := u.take(header); err != nil {
			return err
		}
	}
	return fmt.Errorf("the archive has %d entries or more; pack the folder into one file first", MaxEntries)
}

type unpacker struct {
	Options
	archive *tar.Reader
	root    *os.Root
	modes   folderModes
	// checked is the last parent path that was verified to be a real folder. It need not be verified again, because
	// unpacking never replaces a folder.
	checked     string
	sparseBytes int64
}

func (u *unpacker) take(header *tar.Header) error {
	cause, unreadable := header.PAXRecords[unreadableRecord]
	reportable := unreadable && u.Unreadable != nil
	if failure, failed := header.PAXRecords[failureRecord]; failed && reportable {
		return nil // Each entry that is missing has been reported.
	} else if failed {
		return fmt.Errorf("the sender gave up: %.500q", failure)
	}
	if header.Name = path.Clean(header.Name); !filepath.IsLocal(header.Name) {
		return fmt.Errorf("%w: %.200q", ErrUnsafe, header.Name)
	}
	header.Mode &^= int64(u.Umask)
	if !wanted(header) {
		if reportable {
			u.Unreadable(header.Name, cause)
		} else if u.Skipped != nil {
			u.Skipped(header.Name)
		}
		return nil
	}
	if parent := path.Dir(header.Name); parent != u.checked {
		if _, err := makeFolders(u.root, parent); err != nil {
			return err
		}
		u.checked = parent
	}
	if header.Typeflag == tar.TypeDir {
		return u.takeFolder(header)
	}
	if err := u.countSparse(header); err != nil {
		return err
	}
	return create(u.root, header, u.archive)
}

func (u *unpacker) takeFolder(header *tar.Header) error {
	mode := header.FileInfo().Mode().Perm()
	created, err := makeFolders(u.root, header.Name)
	if err != nil {
		return err
	}
	if created || (header.Name == "." && u.RootMode && header.PAXRecords[rootModeRecord] != "") {
		u.modes.set(header.Name, mode)
	} else {
		u.modes.reopen(header.Name, mode)
	}
	return nil
}

func (u *unpacker) countSparse(header *tar.Header) error {
	for record := range header.PAXRecords {
		if !strings.HasPrefix(record, "GNU.sparse.") {
			continue
		}
		if header.Size > maxSparseBytes-u.sparseBytes {
			return fmt.Errorf("the archive's sparse files come to over %d GiB; unpack it with tar", maxSparseBytes>>30)
		}
		u.sparseBytes += header.Size
		break
	}
	return nil
}

// makeFolders creates a folder and its parents, and fails if any of them is a symbolic link. os.Root normally blocks
// links that lead outside the root, but it cannot on gVisor, which ignores O_NOFOLLOW for folders.
func makeFolders(root *os.Root, name string) (created bool, _ error) {
	var folder string
	for step := range strings.SplitSeq(name, "/") {
		folder = path.Join(folder, step)
		switch info, err := root.Lstat(folder); {
		case errors.Is(err, fs.ErrNotExist):
			if err := root.Mkdir(folder, 0o755); err != nil {
				return false, err
			}
			created = true
		case err != nil:
			return false, err
		case info.Mode().Type() == fs.ModeSymlink:
			return false, fmt.Errorf("%w: %.200q is a link", ErrUnsafe, folder)
		case !info.IsDir():
			return false, fmt.Errorf("%.200q must become a folder: %w", folder, fs.ErrExist)
		}
	}
	return created, nil
}

// create makes a file or a link.
func create(root *os.Root, header *tar.Header, content io.Reader) (err error) {
	temp := path.Join(path.Dir(header.Name), ".paddock-"+rand.Text())
	if header.Typeflag == tar.TypeSymlink {
		err = root.Symlink(header.Linkname, temp)
	} else if err = writeFile(root, temp, header.FileInfo().Mode().Perm(), content); err == nil {
		err = root.Chtimes(temp, header.ModTime, header.ModTime)
	}
	if err == nil {
		err = root.Rename(temp, header.Name)
	}
	if err != nil {
		_ = root.Remove(temp)
		return fmt.Errorf("write %.200q: %w", header.Name, err)
	}
	return nil
}

func writeFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	// This undoes the umask. A file system that has no modes may refuse, and is still a fine target.
	_ = file.Chmod(mode)
	holey := sparse.NewWriter(file)
	if _, err = io.Copy(holey, content); err == nil {
		err = holey.Finish()
	}
	return errors.Join(err, file.Close())
}
