package snapshotdir

import (
	"archive/tar"
	"context"
	"io"
)

// Pack writes the sealed folder dir as a tar archive: the manifest, then the part's files in their order.
// It fails with ErrCorrupt if a file has changed, and w's contents must then be discarded.
func Pack(ctx context.Context, w io.Writer, dir string, part Part) error {
	m, text, err := loadManifest(dir)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	if err := archive.WriteHeader(header(manifestName, int64(len(text)))); err != nil {
		return err
	}
	if _, err := archive.Write(text); err != nil {
		return err
	}
	for _, file := range m.FilesOf(part) {
		if err := archive.WriteHeader(header(file.Name, file.Size)); err != nil {
			return err
		}
		if err := file.copyFrom(ctx, archive, dir); err != nil {
			return err
		}
	}
	return archive.Close()
}

// header uses the GNU format, which holds sizes from 8 GiB up without an extra record.
func header(name string, size int64) *tar.Header {
	return &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, Format: tar.FormatGNU}
}
