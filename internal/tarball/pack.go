// Package tarball streams folders between a client and a sandbox. Neither end trusts the other's archive.
package tarball

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// failureRecord carries the reason why an archive ends early. Without it, a reader might take a part for the whole.
const failureRecord = "PADDOCK.failure"

// Pack writes what is in root, and follows no link. If skipped is set, it gets the names that Unpack would leave out.
func Pack(w io.Writer, root *os.Root, skipped func(name string)) error {
	archive := tar.NewWriter(w)
	err := walk(root, ".", func(name string, info fs.FileInfo) error {
		header, err := headerOf(root, name, info)
		switch {
		case err != nil:
			return err
		case skipped != nil && !wanted(header):
			skipped(name)
			return nil
		case header.Typeflag == tar.TypeReg:
			return packFile(archive, root, header)
		default:
			return archive.WriteHeader(header)
		}
	})
	if err != nil {
		// This fails in the middle of a file, which a reader notices by itself.
		_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{failureRecord: err.Error()}})
		return err
	}
	return archive.Close()
}

// walk is fs.WalkDir for names that need not be UTF-8.
func walk(root *os.Root, folder string, visit func(name string, info fs.FileInfo) error) error {
	dir, err := root.OpenFile(folder, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	if err := errors.Join(err, dir.Close()); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		name = path.Join(folder, name)
		info, err := root.Lstat(name)
		if err == nil {
			err = visit(name, info)
		}
		if err == nil && info.IsDir() {
			err = walk(root, name, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func headerOf(root *os.Root, name string, info fs.FileInfo) (header *tar.Header, err error) {
	header = &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch info.Mode().Type() {
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = root.Readlink(name)
	default:
		header.Typeflag = tar.TypeFifo
	}
	return header, err
}

func packFile(archive *tar.Writer, root *os.Root, header *tar.Header) error {
	// It may have become a named pipe since, whose opening would wait for a writer.
	file, err := root.OpenFile(header.Name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(archive, file, header.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%q shrank while it was being copied", header.Name)
	}
	return err
}

// wanted is true of files, folders, and links that stay inside. Dots may only lead a link's target:
// after a name, they would climb from wherever another link points.
func wanted(header *tar.Header) bool {
	if header.Typeflag != tar.TypeSymlink {
		return header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeDir
	}
	target := header.Linkname
	for strings.HasPrefix(target, "../") || strings.HasPrefix(target, "./") {
		_, target, _ = strings.Cut(target, "/")
	}
	climbsLater := strings.Contains(target+"/", "/../")
	return header.Linkname != "" && !path.IsAbs(header.Linkname) && !climbsLater && filepath.IsLocal(path.Join(path.Dir(header.Name), header.Linkname))
}
