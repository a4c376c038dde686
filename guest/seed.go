package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
)

// seedingMark is in a volume for as long as it holds only a part of the image's files.
const seedingMark = ".paddock-seeding"

// seed makes a work folder on a volume. Unless from is empty, it then copies in that folder of the image, which the
// volume is about to hide.
func seed(from, to string) error {
	if err := makeWorkFolder(to); err != nil || from == "" {
		return err
	}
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

// makeWorkFolder makes a folder, with its parents, that belongs to the container's user.
func makeWorkFolder(folder string) error {
	// The container runtime may have made it as root, for an earlier pod or container. Only an empty one can be removed.
	if unix.Access(folder, unix.W_OK) != nil {
		_ = unix.Rmdir(folder)
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return fmt.Errorf("cannot make the workingDir in its volume: %w; set the pod's securityContext.fsGroup, so that its user may write there", err)
	}
	return nil
}
