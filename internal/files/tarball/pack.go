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
	"strconv"
	"strings"
	"syscall"
)

// Pack calls PackWith with the guest's options: the archive carries the folder's own mode, and the receiver reports
// unreadable files.
func Pack(w io.Writer, root *os.Root, skipped func(name string)) error {
	return PackWith(w, root, Options{Skipped: skipped, RootMode: true})
}

// PackWith writes the contents of root as a tar archive, without following symbolic links. It skips entries that it
// cannot open.
func PackWith(w io.Writer, root *os.Root, opts Options) error {
	p := packer{Options: opts, archive: tar.NewWriter(w), root: root}
	if err := p.add("."); err != nil {
		// The record cannot be written in the middle of a file, but the reader then notices the truncated file anyway.
		_ = p.addRecords(map[string]string{failureRecord: err.Error()})
		return err
	}
	if p.unreadable > 0 {
		failure := fmt.Sprintf("the rest is copied, but %d could not be read, such as %q", p.unreadable, p.firstUnreadable)
		if err := p.addRecords(map[string]string{failureRecord: failure, unreadableRecord: strconv.Itoa(p.unreadable)}); err != nil {
			return err
		}
	}
	return p.archive.Close()
}

type packer struct {
	Options
	archive *tar.Writer
	root    *os.Root
	// unreadable counts the entries that the archive marks as such.
	unreadable      int
	firstUnreadable string
}

func (p *packer) addRecords(records map[string]string) error {
	return p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: records})
}

// add archives one entry and everything below it. It does not use fs.WalkDir, which accepts only UTF-8 names.
func (p *packer) add(name string) error {
	header, err := headerOf(p.root, name)
	switch {
	case err != nil:
		return p.leaveOut(name, err)
	case p.Skipped != nil && !wanted(header):
		p.Skipped(name)
		return nil
	case header.Typeflag == tar.TypeReg:
		return p.addFile(header)
	case header.Typeflag == tar.TypeDir:
		return p.addFolder(header)
	default:
		return p.archive.WriteHeader(header)
	}
}

// open uses O_NONBLOCK, because the entry may have been replaced by a named pipe, and opening that would wait for a
// writer.
func (p *packer) open(name string) (*os.File, error) {
	return p.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (p *packer) addFolder(header *tar.Header) error {
	dir, err := p.open(header.Name)
	if err != nil {
		return p.leaveOut(header.Name, err)
	}
	names, err := dir.Readdirnames(0)
	if err := errors.Join(err, dir.Close()); err != nil {
		return p.leaveOut(header.Name, err)
	}
	if header.Name == "." && p.RootMode {
		header.PAXRecords = map[string]string{rootModeRecord: "true"}
	}
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if err := p.add(path.Join(header.Name, name)); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) addFile(header *tar.Header) error {
	file, err := p.open(header.Name)
	if err != nil {
		return p.leaveOut(header.Name, err)
	}
	defer file.Close()
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(p.archive, file, header.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%q shrank while it was being copied", header.Name)
	}
	return err
}

// leaveOut reports an entry that cannot be read, so that the copy can continue. If the entry is the root folder, it
// returns the error.
func (p *packer) leaveOut(name string, err error) error {
	if name == "." {
		return err
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if p.Unreadable != nil {
		p.Unreadable(name, err.Error())
		return nil
	}
	if p.unreadable++; p.unreadable == 1 {
		p.firstUnreadable = name
	}
	// The marker is a FIFO entry because readers never create those. So a reader that does not know the record still
	// overwrites nothing.
	return p.archive.WriteHeader(&tar.Header{
		Typeflag: tar.TypeFifo, Name: name, PAXRecords: map[string]string{unreadableRecord: err.Error()},
	})
}

func headerOf(root *os.Root, name string) (*tar.Header, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return nil, err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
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

// wanted reports whether an entry is a file, a folder, or a symbolic link that stays inside the root. ".." is allowed
// only at the start of a link's target. After a name it could escape, because that name may itself be a link.
func wanted(header *tar.Header) bool {
	if header.Typeflag != tar.TypeSymlink {
		return header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeDir
	}
	target := header.Linkname
	for strings.HasPrefix(target, "../") || strings.HasPrefix(target, "./") {
		_, target, _ = strings.Cut(target, "/")
	}
	climbsLater := strings.Contains(target+"/", "/../")
	return header.Linkname != "" && !path.IsAbs(header.Linkname) && !climbsLater &&
		filepath.IsLocal(path.Join(path.Dir(header.Name), header.Linkname))
}
