// Package runscdir describes the folder in which the installer keeps gVisor's programs on a node.
//
// The folder can hold several versions, because a sandbox can be controlled and restored only by the exact runsc binary
// that started or saved it. A version is the SHA-256 of its runsc, in hexadecimal, and is the name of a subfolder.
package runscdir

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// DigestPrefix turns a version into the digest that snapshots record.
const DigestPrefix = "sha256:"

// pinSuffix follows a sandbox's ID in the name of its pin.
const pinSuffix = ".paddock-runsc"

var validVersion = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Dir is that folder. It does not exist on a node that got gVisor in another way.
type Dir string

// In returns the folder in a node's state folder.
func In(stateDir string) Dir { return Dir(filepath.Join(stateDir, "gvisor")) }

// Path joins names to the folder.
func (d Dir) Path(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// CurrentLink leads to the version that new sandboxes get.
func (d Dir) CurrentLink() string { return d.Path("current") }

// Current returns that version, or "".
func (d Dir) Current() string { return d.follow(d.CurrentLink()) }

// Has reports whether the folder holds a version.
func (d Dir) Has(version string) bool {
	_, err := os.Stat(d.Path(version, "runsc"))
	return validVersion.MatchString(version) && err == nil
}

// Versions lists all that it holds.
func (d Dir) Versions() (versions []string) {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if d.Has(entry.Name()) {
			versions = append(versions, entry.Name())
		}
	}
	return versions
}

// For returns the version to use for a sandbox whose state runsc keeps in the folder root. That is the version in the
// sandbox's PinFile if it has one, and otherwise the current version.
func (d Dir) For(root, sandboxID string) string {
	if version := d.follow(PinFile(root, sandboxID)); version != "" {
		return version
	}
	return d.Current()
}

// Pinned lists the versions that sandboxes in root are using.
func (d Dir) Pinned(root string) (versions []string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), pinSuffix) {
			versions = append(versions, d.follow(filepath.Join(root, entry.Name())))
		}
	}
	return versions
}

// PinFile returns the path of a sandbox's pin: a symbolic link whose target is the version that the sandbox uses. It is
// in the same folder as runsc's own state, so a reboot removes both.
func PinFile(root, sandboxID string) string { return filepath.Join(root, sandboxID+pinSuffix) }

func (d Dir) follow(link string) string {
	if version, _ := os.Readlink(link); d.Has(version) {
		return version
	}
	return ""
}
