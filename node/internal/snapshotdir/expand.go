package snapshotdir

import (
	"context"
	"errors"
	"os"
)

// Expand is Verify that also leaves the part's files in their plain form, for a restore. One call at a time may use dir.
// It asks room before it writes a file. A refusal or a full disk is returned as it is, and is no ErrCorrupt.
//
// It syncs nothing: the compressed form stays, and the next call replaces a plain file that a crash has damaged.
func Expand(ctx context.Context, dir string, want Identity, digest string, part Part, room func(bytes int64) error) (Manifest, error) {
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
