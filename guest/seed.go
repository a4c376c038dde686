package guest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/foldertar"
)

// seedingMark is in a volume for as long as it holds only a part of the image's files.
const seedingMark = ".paddock-seeding"

// seed copies a folder of the image into the volume that is to be mounted over it.
func seed(from, to string) error {
	if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	entries, err := os.ReadDir(to)
	if err != nil {
		return err
	}
	mark := filepath.Join(to, seedingMark)
	// Init containers run again when the pod's runtime has died, and by then the volume holds the user's work.
	if _, err := os.Lstat(mark); err != nil && len(entries) > 0 {
		return nil
	}
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return err
	}
	archive, packed := io.Pipe()
	defer archive.Close()
	// What the container's user cannot read here, it could not have read in the image either.
	options := foldertar.Options{Skip: func(cause error) { slog.Warn("not copied", "error", cause) }}
	go func() { packed.CloseWithError(options.Pack(context.Background(), packed, from)) }()
	if err := foldertar.UnpackAround(context.Background(), archive, to, []string{seedingMark}, nil); err != nil {
		return err
	}
	return os.Remove(mark)
}
