package snapshotdir

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// chunkBytes is small enough to stay in the CPU's cache between the read and the checksum.
const chunkBytes = 256 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// openRegular opens path and returns its size. It refuses links, which lead elsewhere, and pipes, which block.
func openRegular(path string) (*os.File, int64, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, corrupt("%s is not a regular file", info.Name())
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

// copySummed copies r to w and returns the size and checksum of what passed.
func copySummed(ctx context.Context, w io.Writer, r io.Reader) (size int64, sum uint32, err error) {
	chunk := make([]byte, chunkBytes)
	for ctx.Err() == nil {
		n, readErr := r.Read(chunk)
		size, sum = size+int64(n), crc32.Update(sum, castagnoli, chunk[:n])
		if _, err := w.Write(chunk[:n]); err != nil {
			return 0, 0, err
		}
		if readErr == io.EOF {
			return size, sum, nil
		}
		if readErr != nil {
			return 0, 0, readErr
		}
	}
	return 0, 0, ctx.Err()
}

// copyChecked copies r to w, and fails if that was not the file which the manifest describes.
func (f File) copyChecked(ctx context.Context, w io.Writer, r io.Reader) error {
	size, sum, err := copySummed(ctx, w, io.LimitReader(r, f.Size))
	return cmp.Or(err, f.match(size, sum))
}

func (f File) match(size int64, sum uint32) error {
	if size != f.Size || sum != f.CRC32C {
		return corrupt("%s does not match its checksum", f.Name)
	}
	return nil
}

// openListed opens a file that the manifest lists. A missing file is an ErrCorrupt.
func openListed(dir, name, listed string) (*os.File, int64, error) {
	file, size, err := openRegular(filepath.Join(dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, corrupt("%s is missing", listed)
	}
	return file, size, err
}

func (f File) openPlain(dir string) (*os.File, error) {
	file, size, err := openListed(dir, f.Name, f.Name)
	if err == nil && size != f.Size {
		_ = file.Close()
		return nil, corrupt("%s has %d bytes instead of %d", f.Name, size, f.Size)
	}
	return file, err
}

// copyPlain is copyChecked for the plain form of the file in dir.
func (f File) copyPlain(ctx context.Context, w io.Writer, dir string) error {
	file, err := f.openPlain(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return f.copyChecked(ctx, w, file)
}

// checkPlain is a quicker copyPlain for when the content is not needed.
func (f File) checkPlain(ctx context.Context, dir string) error {
	file, err := f.openPlain(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	size, sum, err := sumOf(ctx, file, f.Size)
	return cmp.Or(err, f.match(size, sum))
}

// check fails unless the plain or the compressed form of the file matches its checksum.
func (f File) check(ctx context.Context, dir string) error {
	err := f.checkPlain(ctx, dir)
	if errors.Is(err, ErrCorrupt) && f.hasCompressed(dir) {
		return f.copyCompressed(ctx, io.Discard, dir)
	}
	return err
}

// copyFrom is copyChecked for whichever form of the file is in dir.
func (f File) copyFrom(ctx context.Context, w io.Writer, dir string) error {
	file, err := f.openPlain(dir)
	if err == nil {
		defer file.Close()
	}
	// A plain file beside a compressed one was never synced, so a crash may have damaged it. Check it before copying,
	// because bytes written to w cannot be taken back.
	if f.hasCompressed(dir) && (err != nil || f.checkPlain(ctx, dir) != nil) {
		return f.copyCompressed(ctx, w, dir)
	}
	if err != nil {
		return err
	}
	return f.copyChecked(ctx, w, file)
}
