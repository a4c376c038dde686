package sleep

import (
	"fmt"
	"os"
	"strings"

	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// Checksumming a large snapshot takes much of a wake's time. So the agent remembers for a few minutes which snapshots
// it has just sealed or verified, and skips the checksum while their folders are unchanged.

type verifiedKey struct {
	digest string
	part   snapshotdir.Part
}

type verifiedCopy struct {
	manifest snapshotdir.Manifest
	listing  string
}

// noteVerified records that the uncompressed files of these parts have just been checked against the manifest.
func (a *Agent) noteVerified(manifest snapshotdir.Manifest, digest string, parts ...snapshotdir.Part) {
	if listing, err := listFolder(a.folder(manifest.UID)); err == nil {
		for _, part := range parts {
			a.verified.Set(verifiedKey{digest, part}, verifiedCopy{manifest, listing}, restTime)
		}
	}
}

// stillVerified returns the manifest of a copy that need not be read again.
func (a *Agent) stillVerified(id snapshotdir.Identity, digest string, part snapshotdir.Part) (snapshotdir.Manifest, bool) {
	found, _ := a.verified.Get(verifiedKey{digest, part})
	recent, known := found.(verifiedCopy)
	if !known {
		return snapshotdir.Manifest{}, false
	}
	listing, err := listFolder(a.folder(id.UID))
	return recent.manifest, err == nil && listing == recent.listing && recent.manifest.BelongsTo(id) == nil
}

// listFolder returns a text that changes when a file in dir is added, removed or written.
func listFolder(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	var listing strings.Builder
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return "", err
		}
		fmt.Fprintln(&listing, entry.Name(), info.Size(), info.ModTime().UnixNano())
	}
	return listing.String(), err
}
