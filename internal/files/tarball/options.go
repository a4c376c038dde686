// Package tarball streams folders between a client and a sandbox. Neither end trusts the other's archive.
package tarball

import "io/fs"

// These records extend the tar format. A reader that knows only the first still fails on a partial archive.
const (
	// failureRecord carries the reason why an archive lacks something. Without it, a reader might take a part for the whole.
	failureRecord = "PADDOCK.failure"
	// unreadableRecord on an entry says why it could not be read. Beside failureRecord, it says that nothing else is missing.
	unreadableRecord = "PADDOCK.unreadable"
	// rootModeRecord on the entry "." asks the reader to give that mode to the target folder.
	rootModeRecord = "PADDOCK.rootmode"
)

// Options is for one end of a copy.
type Options struct {
	// Skipped, if set, gets each link that leads outside the folder, and each special file.
	// If the sender has none, the archive tells the receiver.
	Skipped func(name string)
	// Unreadable, if set, gets each file or folder that the sender could not read. If the sender has none, the archive
	// tells the receiver. If that has none either, it fails after it has written the rest.
	Unreadable func(name, cause string)
	// RootMode gives the target folder the source's mode, if both ends set it. It is for a target that the copy creates.
	RootMode bool
	// Umask has the permissions that nothing unpacked may get.
	Umask fs.FileMode
}
