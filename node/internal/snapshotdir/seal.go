package snapshotdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// draftName holds a manifest until it is whole. No listed file can have this name.
const draftName = ".manifest.new"

// Seal records the files in dir in a manifest based on m, and puts all of it on disk.
// The digest is the SHA-256 of manifest.json, as "sha256:<hex>".
func Seal(dir string, m Manifest) (sealed Manifest, digest string, err error) {
	text, err := seal(dir, &m)
	if err != nil {
		return Manifest{}, "", fmt.Errorf("seal the snapshot in %s: %w", dir, err)
	}
	return m, digestOf(text), nil
}

func seal(dir string, m *Manifest) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	m.Format, m.Files = formatCheckpoint, nil
	for _, entry := range entries {
		if entry.Name() == manifestName || entry.Name() == draftName {
			continue
		}
		file, err := syncAndDescribe(dir, entry.Name())
		if err != nil {
			return nil, err
		}
		m.Files = append(m.Files, file)
	}
	if len(m.FilesOf(Archives)) > 0 {
		m.Format = formatArchives
	}
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	// Refuse to write a manifest that Read would reject.
	if _, err := parseManifest(text); err != nil {
		return nil, err
	}
	return text, writeManifest(dir, text)
}

func syncAndDescribe(dir, name string) (File, error) {
	file, size, err := openRegular(filepath.Join(dir, name))
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	size, sum, err := sumOf(context.Background(), file, size)
	return File{Name: name, Size: size, CRC32C: sum}, errors.Join(err, file.Sync())
}

// writeManifest makes the manifest appear whole or not at all, also across a crash.
func writeManifest(dir string, text []byte) error {
	draft := filepath.Join(dir, draftName)
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	if err := syncPath(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(dir, manifestName)); err != nil {
		return err
	}
	return syncPath(dir)
}

// Sync calls fsync on a folder's files, on the folder and on its parent.
func Sync(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		// A file that is being compressed may be gone by now.
		if entry.Name() != compressingName {
			err = errors.Join(err, syncPath(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, syncPath(dir), syncPath(filepath.Dir(dir)))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
