package saved

import (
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
	if err == nil && (size != f.Size || sum != f.CRC32C) {
		return corrupt("%s does not match its checksum", f.Name)
	}
	return err
}

// copyFrom is copyChecked for the file in dir.
func (f File) copyFrom(ctx context.Context, w io.Writer, dir string) error {
	file, size, err := openRegular(filepath.Join(dir, f.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return corrupt("%s is missing", f.Name)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if size != f.Size {
		return corrupt("%s has %d bytes instead of %d", f.Name, size, f.Size)
	}
	return f.copyChecked(ctx, w, file)
}
