package snapshotdir

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// A file NAME of the manifest is on disk as NAME, as NAME.zst, or as both. NAME.zst is synced before it gets that name
// and is never removed, so a reader that looks for NAME first finds one of the two at any moment.
const (
	compressedSuffix = ".zst"
	// These hold a file until it is whole. No listed file can have such a name.
	compressingName, expandingName = ".compressing", ".expanding"

	windowBytes = 4 << 20
)

// copyCompressed is copyChecked for the compressed form of the file in dir.
func (f File) copyCompressed(ctx context.Context, w io.Writer, dir string) error {
	file, _, err := openListed(dir, f.Name+compressedSuffix, f.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	disk := &watchedReader{r: file}
	decoder, err := zstd.NewReader(disk, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytes),
		zstd.WithDecoderLowmem(false))
	if err != nil {
		return err
	}
	defer decoder.Close()
	content := &watchedReader{r: decoder}
	if err = f.copyChecked(ctx, w, content); err == nil {
		if extra, _ := io.CopyN(io.Discard, content, 1); extra > 0 {
			return corrupt("%s has more than %d bytes", f.Name, f.Size)
		}
	}
	switch {
	case disk.failure != nil:
		return disk.failure
	case content.failure != nil:
		return corrupt("%s cannot be expanded: %s", f.Name, content.failure.Error())
	default:
		return err
	}
}

func (f File) hasCompressed(dir string) bool {
	return exists(filepath.Join(dir, f.Name+compressedSuffix))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// writeThrough gives a file its name only if write succeeds. Until then it is called draft.
func writeThrough(dir, draft, name string, write func(*os.File) error) error {
	path := filepath.Join(dir, draft)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(path, filepath.Join(dir, name))
}
