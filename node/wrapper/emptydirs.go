//go:build linux

package wrapper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// fillEmptyDirs unpacks a snapshot's archives into the pod's emptyDirs, where the restored processes have files open.
// The wrapper does this so that the node agent needs no write access to pods' folders.
func (c *call) fillEmptyDirs(image string) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		poll(func() bool { return ctx.Err() != nil || c.over() })
	}()
	for _, source := range slices.Compact(slices.Sorted(slices.Values(c.mounts))) {
		volume := filepath.Base(source)
		if !strings.HasSuffix(source, "/"+sleepwire.EmptyDirPath(c.podUID, volume)) {
			continue
		}
		archive, err := os.Open(filepath.Join(image, sleepwire.ArchiveName(volume)))
		if errors.Is(err, fs.ErrNotExist) {
			continue // Format 1 has the files inside the checkpoint.
		} else if err != nil {
			return err
		}
		if err := errors.Join(foldertar.Unpack(ctx, archive, source), archive.Close()); err != nil {
			return fmt.Errorf("fill the volume %s: %w", volume, err)
		}
	}
	return nil
}
