// Package tarball streams folders between a client and a sandbox. Neither end trusts the other's archive.
package tarball

import "io/fs"

// These PAX records extend the tar format. A reader that knows only failureRecord still rejects an incomplete archive.
const (
	// failureRecord says why an archive is incomplete. Without it, a reader might mistake the archive for a complete
	// one.
	failureRecord = "PADDOCK.failure"
	// unreadableRecord on an entry says why the sender could not read it. In the same header as failureRecord, it means
	// that those unreadable entries are all that is missing.
	unreadableRecord = "PADDOCK.unreadable"
	// rootModeRecord on the entry "." asks the reader to give that mode to the target folder.
	rootModeRecord = "PADDOCK.rootmode"
)

// Options configures the sending or the receiving end of a copy.
type Options struct {
	// Skipped, if set, is called for each special file and each symbolic link that leads outside the folder. If the
	// sender does not set it, those entries go into the archive, and the receiver skips and reports them.
	Skipped func(name string)
	// Unreadable, if set, is called for each file or folder that the sender could not read. If the sender does not set
	// it, those entries are marked in the archive for the receiver to report. If the receiver does not set it either,
	// unpacking fails after everything else has been written.
	Unreadable func(name, cause string)
	// RootMode gives the target folder the source's mode, if both ends set it. It is for a target that the copy
	// creates.
	RootMode bool
	// Umask holds the permission bits that are cleared on everything that is unpacked.
	Umask fs.FileMode
}
