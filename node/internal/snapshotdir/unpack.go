package snapshotdir

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// maxFramingBytes is room for the manifest and for every header and padding of an archive.
const maxFramingBytes = maxManifestBytes + (maxFiles+2)*1024

// Unpack reads to its end an archive that Pack wrote, trusting none of it. dir must be absent or empty, and is
// removed on failure. The manifest is written last. The files are not synced: Verify finds what a crash lost.
//
// Damage, or files of more than maxBytes in all, is ErrCorrupt. A failure of r or of the disk is returned as it is.
func Unpack(ctx context.Context, r io.Reader, dir string, maxBytes int64, part Part) error {
	if err := makeEmpty(dir); err != nil {
		return err
	}
	input := &watchedReader{r: r}
	err := unpack(ctx, input, dir, maxBytes, part)
	if input.failure != nil {
		err = input.failure
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func makeEmpty(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err == nil && len(entries) > 0 {
		return fmt.Errorf("%s is not empty; unpack a snapshot into a new folder", dir)
	}
	return err
}

func unpack(ctx context.Context, r io.Reader, dir string, maxBytes int64, part Part) error {
	// tar follows any number of extension headers, so the input as a whole needs a bound.
	bounded := &io.LimitedReader{R: r, N: maxFramingBytes}
	archive := tar.NewReader(bounded)
	if _, err := expect(archive, manifestName); err != nil {
		return err
	}
	m, text, err := readManifest(archive)
	if err != nil {
		return cutShort(err, manifestName)
	}
	if m.Size() > maxBytes {
		return corrupt("it holds %d bytes, more than the limit of %d", m.Size(), maxBytes)
	}
	bounded.N += m.Size()
	for _, file := range m.FilesOf(part) {
		if err := extract(ctx, archive, dir, file); err != nil {
			return err
		}
	}
	if _, err := archive.Next(); !errors.Is(err, io.EOF) {
		return corrupt("the archive does not end after the files in its manifest")
	}
	// Reaching the end also lets a reader that decrypts or decompresses make its last check.
	if n, _ := io.CopyN(io.Discard, r, 1); n > 0 {
		return corrupt("data follows the archive")
	}
	return writeManifest(dir, text)
}

// expect moves to the next entry, which must be the regular file name, and returns its size.
func expect(archive *tar.Reader, name string) (int64, error) {
	entry, err := archive.Next()
	if err != nil {
		return 0, corrupt("the archive lacks %s: %s", name, err.Error())
	}
	if entry.Name != name || entry.Typeflag != tar.TypeReg {
		return 0, corrupt("the archive has %.120q where the regular file %s belongs", entry.Name, name)
	}
	return entry.Size, nil
}

func extract(ctx context.Context, archive *tar.Reader, dir string, f File) error {
	size, err := expect(archive, f.Name)
	if err != nil {
		return err
	}
	if size != f.Size {
		return corrupt("%s has %d bytes instead of %d", f.Name, size, f.Size)
	}
	file, err := os.OpenFile(filepath.Join(dir, f.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	content := &watchedReader{r: archive}
	err = errors.Join(f.copyChecked(ctx, file, content), file.Close())
	if content.failure != nil {
		return cutShort(content.failure, f.Name)
	}
	return err
}

// cutShort reports a failure to read an entry as damage. Unpack overrules it if the input itself failed.
func cutShort(err error, name string) error {
	if errors.Is(err, ErrCorrupt) {
		return err
	}
	return corrupt("the archive breaks off in %s: %s", name, err.Error())
}

// watchedReader records an error from r, so that an I/O failure can be told apart from a decoder's report of corrupt
// data.
type watchedReader struct {
	r       io.Reader
	failure error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if err != nil && err != io.EOF {
		w.failure = err
	}
	return n, err
}
