package sandboxd

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"slices"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
)

// These are sandboxd's limits on an archive.
const maxArchiveEntries, maxArchiveBytes = 100_000, 1 << 30

const gzipMagic = "\x1f\x8b"

// extract unpacks a tar archive into a folder. It detects gzip from the content, because sandboxd's clients need not
// declare it. Unlike with Paddock's own archives, symbolic links that point outside the folder are kept, but nothing is
// ever written through one.
func (s rest) extract(folder string, mode fs.FileMode, content io.Reader) error {
	buffered := bufio.NewReader(content)
	content = buffered
	if start, _ := buffered.Peek(len(gzipMagic)); string(start) == gzipMagic {
		var err error
		if content, err = gzip.NewReader(buffered); err != nil {
			return invalid("cannot read the archive: %v", err)
		}
	}
	x := extraction{files: s.files, top: folder, modes: map[string]fs.FileMode{}}
	defer x.setModes()
	if err := x.makeFolder(folder, mode); err != nil {
		return err
	}
	archive, room := tar.NewReader(content), int64(maxArchiveBytes)
	for count := 1; ; count++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return invalid("cannot read the archive: %v", err)
		}
		if room -= max(header.Size, 0); room < 0 || count > maxArchiveEntries {
			return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf(
				"an archive may have %d entries and %d bytes; upload it as a file, and run tar", maxArchiveEntries, maxArchiveBytes)}
		}
		if err := x.add(header, archive); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

type extraction struct {
	files *files.Service
	top   string
	// modes holds the final mode of each new folder. They are applied last, because a read-only folder could not be
	// filled.
	modes map[string]fs.FileMode
}

func (x extraction) add(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader { // git archive starts with one.
		return nil
	}
	locate := x.files.EntryBelow
	if header.Typeflag == tar.TypeDir {
		locate = x.files.Below
	}
	at, err := locate(x.top, header.Name)
	if err != nil {
		return err
	}
	switch mode := header.FileInfo().Mode().Perm(); header.Typeflag {
	case tar.TypeDir:
		return x.makeFolder(at, mode)
	case tar.TypeReg:
		return x.files.Write(at, content, files.WriteOptions{Size: header.Size, Mode: &mode, ReplaceLink: true})
	case tar.TypeSymlink:
		return x.files.MakeLink(at, header.Linkname)
	default:
		return invalid("only files, folders and symbolic links can be unpacked")
	}
}

func (x extraction) makeFolder(at string, mode fs.FileMode) error {
	if _, err := x.files.Stat(at); errors.Is(err, fs.ErrNotExist) {
		x.modes[at] = mode
	}
	return x.files.MakeFolder(at, mode|0o700, true)
}

// setModes applies the final modes to the deepest folders first, because a parent's mode can block access to its
// children.
func (x extraction) setModes() {
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(x.modes))) {
		if mode := x.modes[folder]; mode&0o700 != 0o700 {
			_ = x.files.SetMode(folder, mode) // Some volumes have no modes to set.
		}
	}
}
