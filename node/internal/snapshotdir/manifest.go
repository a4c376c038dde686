// Package snapshotdir keeps a snapshot's folder on the node: the files that runsc wrote, the archives of the sandbox's
// folders, and a manifest that says whose they are and what they must hold.
package snapshotdir

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
)

const (
	// Format 1 has only the files of runsc. Format 2 has archives, with or without those.
	formatCheckpoint, formatArchives = 1, 2

	manifestName     = "manifest.json"
	maxManifestBytes = 64 << 10
	maxFiles         = 256
	// maxFileBytes keeps sums of sizes from overflowing.
	maxFileBytes = math.MaxInt64 / (2 * maxFiles)
)

// ErrCorrupt marks a copy that can never be used, so that trying it again is pointless.
var ErrCorrupt = errors.New("the snapshot is corrupt")

// fileName admits only flat names that fit a plain tar header.
var fileName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// Identity names the SandboxSnapshot that a copy belongs to.
type Identity struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// Manifest describes a snapshot's folder.
type Manifest struct {
	Format   int `json:"format"`
	Identity `json:",inline"`
	Runsc    string `json:"runsc"` // the digest of the runsc binary that wrote the files
	ImageID  string `json:"imageID"`
	// CPU is the digest of the features of the processor that the memory was saved on.
	CPU string `json:"cpu,omitempty"`
	// Paths has the place of each folder that the guest kept, by key.
	Paths map[string]string `json:"paths,omitempty"`
	// Processes means that a user's processes were running, and are not in the snapshot.
	Processes bool `json:"processes,omitempty"`
	// Missing describes the sandbox's files that are not in the snapshot.
	Missing string `json:"missing,omitempty"`
	Files   []File `json:"files"`
}

// File is one of a snapshot's files.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	CRC32C uint32 `json:"crc32c"`
}

// Size is the number of bytes in all files, without the manifest.
func (m Manifest) Size() int64 {
	var total int64
	for _, file := range m.Files {
		total += file.Size
	}
	return total
}

// BelongsTo returns an ErrCorrupt unless the manifest is that of the snapshot want.
func (m Manifest) BelongsTo(want Identity) error {
	if m.Identity != want {
		// Do not name the real owner, because users of another namespace may see this error.
		return corrupt("it was not saved for %s/%s with UID %s", want.Namespace, want.Name, want.UID)
	}
	return nil
}

// Read returns dir's manifest and its digest, without looking at the other files.
// The error is fs.ErrNotExist if dir holds no sealed copy.
func Read(dir string) (m Manifest, digest string, err error) {
	m, text, err := loadManifest(dir)
	if err != nil {
		return Manifest{}, "", err
	}
	return m, digestOf(text), nil
}

// ManifestIn returns the path of dir's manifest, which is written once, when the copy is made.
func ManifestIn(dir string) string { return filepath.Join(dir, manifestName) }

func loadManifest(dir string) (Manifest, []byte, error) {
	file, _, err := openRegular(ManifestIn(dir))
	if err != nil {
		return Manifest{}, nil, err
	}
	defer file.Close()
	return readManifest(file)
}

func readManifest(r io.Reader) (Manifest, []byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxManifestBytes+1))
	if err != nil {
		return Manifest{}, nil, err
	}
	m, err := parseManifest(text)
	return m, text, err
}

func parseManifest(text []byte) (Manifest, error) {
	if len(text) > maxManifestBytes {
		return Manifest{}, corrupt("its manifest is longer than %d bytes", maxManifestBytes)
	}
	// The format comes first, because another format may give the other fields other types.
	var version struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(text, &version); err != nil {
		return Manifest{}, corrupt("its manifest is unreadable: %w", err)
	}
	if version.Format != formatCheckpoint && version.Format != formatArchives {
		return Manifest{}, corrupt("it has format %d, and this release reads only up to format %d; use the release of Paddock that saved it",
			version.Format, formatArchives)
	}
	var m Manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return Manifest{}, corrupt("its manifest is unreadable: %w", err)
	}
	if err := checkList(m.Files); err != nil {
		return Manifest{}, corrupt("%w", err)
	}
	return m, nil
}

func checkList(files []File) error {
	if len(files) == 0 || len(files) > maxFiles {
		return fmt.Errorf("it has %d files, and needs 1 to %d", len(files), maxFiles)
	}
	taken := map[string]bool{manifestName: true}
	for _, file := range files {
		switch {
		case !fileName.MatchString(file.Name):
			return fmt.Errorf("%.120q is not a plain file name", file.Name)
		case taken[file.Name]:
			return fmt.Errorf("the name %s is used twice", file.Name)
		case file.Size < 0 || file.Size > maxFileBytes:
			return fmt.Errorf("%s has the impossible size %d", file.Name, file.Size)
		}
		taken[file.Name] = true
	}
	return nil
}

func digestOf(text []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(text)) }

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}
