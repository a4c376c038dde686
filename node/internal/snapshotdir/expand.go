package snapshotdir

import (
	"context"
	"errors"
	"os"
)

// Expand verifies a snapshot as Verify does, and also decompresses the part's files for a restore. Only one call at a
// time may use dir. It calls room before writing each file. An error from room or a full disk is not an ErrCorrupt.
//
// It syncs nothing: the compressed form stays, and the next call replaces a plain file that a crash has damaged.
func Expand(
	ctx context.Context, dir string, want Identity, digest string, part Part, room func(bytes int64) error,
) (Manifest, error) {
	m, err := verifyManifest(dir, want, digest)
	if err != nil {
		return Manifest{}, err
	}
	for _, file := range m.FilesOf(part) {
		err := file.checkPlain(ctx, dir)
		if errors.Is(err, ErrCorrupt) && file.hasCompressed(dir) {
			if err = room(file.Size); err == nil {
				err = writeThrough(dir, expandingName, file.Name, func(plain *os.File) error { return file.copyCompressed(ctx, plain, dir) })
			}
		}
		if err != nil {
			return Manifest{}, err
		}
	}
	return m, nil
}
