package snapshotdir

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// blockBytes is the least that a file takes on a disk.
const blockBytes = 4 << 10

var errNoGain = errors.New("the file does not get much smaller")

// Compressible returns the files that are in dir in their plain form, and are large enough to gain from compression.
func (m Manifest) Compressible(dir string) []File {
	return slices.DeleteFunc(slices.Clone(m.Files), func(file File) bool {
		return file.Size <= blockBytes || m.lists(file.Name+compressedSuffix) || !exists(filepath.Join(dir, file.Name))
	})
}

// Compress writes a compressed copy beside each of the files, and returns those whose copy is on disk and verified. It
// skips a file that is damaged or shrinks by less than an eighth. It removes nothing, so others may read dir meanwhile.
func Compress(ctx context.Context, dir string, files []File) (compressed []File, err error) {
	for _, file := range files {
		err := file.copyCompressed(ctx, io.Discard, dir)
		if errors.Is(err, ErrCorrupt) {
			err = file.compress(ctx, dir)
		}
		if err == nil {
			compressed = append(compressed, file)
		} else if !errors.Is(err, ErrCorrupt) && !errors.Is(err, errNoGain) {
			return nil, err
		}
	}
	return compressed, syncPath(dir)
}

func (f File) compress(ctx context.Context, dir string) error {
	err := writeThrough(dir, compressingName, f.Name+compressedSuffix, func(file *os.File) error {
		// The manifest has a checksum already.
		encoder, err := zstd.NewWriter(&cappedWriter{file, f.Size - f.Size/8}, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes), zstd.WithEncoderCRC(false))
		if err != nil {
			return err
		}
		if err := f.copyPlain(ctx, encoder, dir); err != nil {
			return err
		}
		if err := encoder.Close(); err != nil {
			return err
		}
		return file.Sync()
	})
	if err != nil {
		return err
	}
	// This is about to be the only copy, so it is read back first.
	return f.copyCompressed(ctx, io.Discard, dir)
}

// RemovePlain removes the plain form of files that Compress has returned. Nothing may be restoring from dir.
func RemovePlain(dir string, compressed []File) error {
	errs := []error{os.RemoveAll(filepath.Join(dir, expandingName))}
	for _, file := range compressed {
		// The folder may have been replaced by a fresh copy since.
		if file.hasCompressed(dir) {
			errs = append(errs, os.RemoveAll(filepath.Join(dir, file.Name)))
		}
	}
	return errors.Join(errs...)
}

// cappedWriter fails with errNoGain once it has been given more than left bytes.
type cappedWriter struct {
	w    io.Writer
	left int64
}

func (c *cappedWriter) Write(p []byte) (int, error) {
	if c.left -= int64(len(p)); c.left < 0 {
		return 0, errNoGain
	}
	return c.w.Write(p)
}
