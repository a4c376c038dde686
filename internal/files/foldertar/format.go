// Package foldertar makes a faithful copy of a folder as a stream, and puts it back.
//
// It keeps files, folders, symbolic and hard links, FIFOs, modes, owners, modification times and files' metadata. It
// leaves out sockets, devices, other extended attributes and whatever is mounted below the folder. Hostile code may have
// made both the folder and the archive, so every step is relative to an open folder and none follows a link.
//
// An archive is a PAX tar with the folder itself first, as ".", and then its tree, depth first and in name order.
// Two kinds of entry are our own. A file that is large or has holes is an empty entry that states its size, followed
// by pieces, each named for its offset. And the last entry marks the end, since tar cannot show a cut between entries.
package foldertar

import "fmt"

// The limits of an archive. Pack, Unpack and Check all fail past them.
const (
	MaxEntries   = 2_000_000
	MaxDepth     = 4096
	MaxPathBytes = 64 << 10
)

const (
	typePiece = 'P'
	typeEnd   = 'E'
	// sizeRecord is the PAX record with the size of a file whose content is in pieces.
	sizeRecord = "PADDOCK.size"
	rootName   = "."

	bufferBytes = 256 << 10
)

var (
	errTooMany = fmt.Errorf("the folder has over %d entries; remove some", MaxEntries)
	errTooDeep = fmt.Errorf("the path has over %d levels or %d bytes; remove or move it", MaxDepth, MaxPathBytes)
)

// failedAt names the entry, without letting a long or odd name flood a log.
func failedAt(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.300q: %w", path, err)
}
