// Package foldertar makes a faithful copy of a folder as a stream, and restores it.
//
// It keeps files, folders, symbolic and hard links, FIFOs, modes, owners, modification times and the extended
// attributes that hold E2B's file metadata. It leaves out sockets, devices, other extended attributes and whatever is
// mounted below the folder. Hostile code may have made both the folder and the archive, so every system call is
// relative to an open folder and none follows a symbolic link.
//
// An archive is a PAX tar with the folder itself first, as ".", and then its tree, depth first and in name order. The
// format adds two entry types to tar. A file that is large or has holes is stored as an empty entry that states its
// size, followed by "piece" entries, each named after its offset in the file. An "end" entry comes last, because a
// plain tar that is truncated between two entries looks complete.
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

// failedAt adds an entry's path to an error. It quotes and truncates the path, so that a long or odd name cannot flood
// a log.
func failedAt(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.300q: %w", path, err)
}
