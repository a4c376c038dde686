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
)

// MaxEntries bounds an archive.
const MaxEntries = 1_000_000

// ErrUnsafe means that an entry would have been written outside the folder, or through a link.
var ErrUnsafe = errors.New("the archive has an entry that leaves its folder")

// Unpack adds an archive's files, folders and inward links to root, and tells skipped, if set, of anything else.
// A file is replaced only once all of it has arrived. Nothing gets an owner, or more than its permission bits.
func Unpack(r io.Reader, root *os.Root, skipped func(name string)) error {
	archive := tar.NewReader(r)
	checked := "."
	for range MaxEntries {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		if failure, failed := header.PAXRecords[failureRecord]; failed {
			return fmt.Errorf("the sender gave up: %.500q", failure)
		}
		if header.Name = path.Clean(header.Name); !filepath.IsLocal(header.Name) {
			return fmt.Errorf("%w: %.200q", ErrUnsafe, header.Name)
		}
		if !wanted(header) {
			if skipped != nil {
				skipped(header.Name)
			}
			continue
		}
		// A checked folder stays one: nothing here replaces a folder.
		if parent := path.Dir(header.Name); parent != checked {
			if err := makeFolders(root, parent, 0o755); err != nil {
				return err
			}
			checked = parent
		}
		if err := create(root, header, archive); err != nil {
			return err
		}
	}
	return fmt.Errorf("the archive has %d entries or more; pack the folder into one file first", MaxEntries)
}

// makeFolders refuses to pass a link. os.Root would stop one that leaves, but not on gVisor, which ignores O_NOFOLLOW for folders.
func makeFolders(root *os.Root, name string, mode fs.FileMode) error {
	var folder string
	for step := range strings.SplitSeq(name, "/") {
		folder = path.Join(folder, step)
		switch info, err := root.Lstat(folder); {
		case errors.Is(err, fs.ErrNotExist):
			if err := root.Mkdir(folder, mode); err != nil {
				return err
			}
		case err != nil:
			return err
		case info.Mode().Type() == fs.ModeSymlink:
			return fmt.Errorf("%w: %.200q is a link", ErrUnsafe, folder)
		case !info.IsDir():
			return fmt.Errorf("%.200q must become a folder: %w", folder, fs.ErrExist)
		}
	}
	return nil
}

func create(root *os.Root, header *tar.Header, content io.Reader) (err error) {
	mode := header.FileInfo().Mode().Perm()
	if header.Typeflag == tar.TypeDir {
		return makeFolders(root, header.Name, mode|0o700)
	}
	temp := path.Join(path.Dir(header.Name), ".paddock-"+rand.Text())
	if header.Typeflag == tar.TypeSymlink {
		err = root.Symlink(header.Linkname, temp)
	} else if err = writeFile(root, temp, mode, content); err == nil {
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
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
