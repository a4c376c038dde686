package snapshotdir

import (
	"slices"

	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// Part is how much of a snapshot is wanted. The archives are of use even if the memory beside them is damaged.
type Part string

// Values of Part.
const (
	Whole    Part = "whole"
	Archives Part = "archives"
)

// FilesOf returns the files in a part.
func (m Manifest) FilesOf(part Part) []File {
	return slices.DeleteFunc(slices.Clone(m.Files), func(file File) bool {
		_, isArchive := sleepwire.ArchiveKey(file.Name)
		return part == Archives && !isArchive
	})
}
