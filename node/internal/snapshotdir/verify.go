package snapshotdir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Verify checks that dir holds that part of the snapshot with this identity and manifest digest.
// The error is fs.ErrNotExist only if dir is absent, and ErrCorrupt for any damage.
func Verify(ctx context.Context, dir string, want Identity, digest string, part Part) (Manifest, error) {
	m, err := verifyManifest(dir, want, digest)
	if err != nil {
		return Manifest{}, err
	}
	for _, file := range m.FilesOf(part) {
		if err := file.check(ctx, dir); err != nil {
			return Manifest{}, err
		}
	}
	return m, nil
}

// verifyManifest checks everything but the files' contents.
func verifyManifest(dir string, want Identity, digest string) (Manifest, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Manifest{}, err
	}
	m, found, err := Read(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return Manifest{}, corrupt("%s is missing", manifestName)
	}
	if err != nil {
		return Manifest{}, err
	}
	if found != digest {
		return Manifest{}, corrupt("its manifest has the digest %s instead of %s", found, digest)
	}
	if err := m.BelongsTo(want); err != nil {
		return Manifest{}, err
	}
	for _, entry := range entries {
		name := entry.Name()
		listed := m.lists(name) || m.lists(strings.TrimSuffix(name, compressedSuffix))
		if !listed && name != manifestName && name != compressingName && name != expandingName {
			return Manifest{}, corrupt("%q is not in its manifest", name)
		}
	}
	return m, nil
}

func (m Manifest) lists(name string) bool {
	return slices.ContainsFunc(m.Files, func(f File) bool { return f.Name == name })
}
