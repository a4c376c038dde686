package imagebuild

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// whiteout is the name prefix of an OCI layer entry that deletes a file from the lower layers.
const whiteout = ".wh."

// WriteLayer writes the changes between two scans of root as an OCI layer. The files must not have changed since the
// later scan.
func WriteLayer(out io.Writer, root string, before, after Index) error {
	// A path's value is true if it was deleted.
	changes := map[string]bool{}
	note := func(name string, deleted bool) {
		changes[name] = deleted
		// Include the parent folders. If the layer lacks one, the runtime gives it the owner root and the mode 0755.
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			changes[dir] = false
		}
	}
	for name, state := range after {
		if earlier, existed := before[name]; !existed || earlier != state {
			note(name, false)
		}
	}
	for name := range before {
		// A file needs no whiteout of its own if its folder was deleted or replaced by a file.
		if _, stays := after[name]; !stays && (path.Dir(name) == "." || after[path.Dir(name)].Mode.IsDir()) {
			note(name, true)
		}
	}
	layer := layerWriter{tar.NewWriter(out), root, map[inode]string{}}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		var err error
		if changes[name] {
			err = layer.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(path.Dir(name), whiteout+path.Base(name))})
		} else {
			err = layer.add(name)
		}
		if err != nil {
			return fmt.Errorf("/%s: %w", name, err)
		}
	}
	return layer.Close()
}

type inode struct{ device, number uint64 }

type layerWriter struct {
	*tar.Writer
	root string
	// firstNames holds the first name under which each file with several hard links was written.
	firstNames map[inode]string
}

func (l layerWriter) add(name string) error {
	if strings.HasPrefix(path.Base(name), whiteout) {
		return fmt.Errorf("an image cannot hold a name that starts with %s; rename or remove it in the same step", whiteout)
	}
	source := filepath.Join(l.root, name)
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	var target string
	if info.Mode().Type() == fs.ModeSymlink {
		if target, err = os.Readlink(source); err != nil {
			return err
		}
	}
	header, err := tar.FileInfoHeader(numericOwner{info}, target)
	if err != nil {
		return err
	}
	// Truncate the mtime. The tar writer would round it, and Python would then treat its compiled files as stale.
	header.Name, header.ModTime, header.PAXRecords = name, info.ModTime().Truncate(time.Second), attributesOf(source)
	if stat := info.Sys().(*syscall.Stat_t); info.IsDir() {
		header.Name += "/"
	} else if stat.Nlink > 1 {
		id := inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // The type of Dev differs between systems.
		if first, seen := l.firstNames[id]; seen {
			header.Typeflag, header.Linkname, header.Size = tar.TypeLink, first, 0
		} else {
			l.firstNames[id] = name
		}
	}
	if err := l.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
		return err
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(l, file)
	return err
}

// numericOwner leaves the user and group names out of a tar header. Runtimes use only the numeric IDs.
type numericOwner struct{ fs.FileInfo }

func (numericOwner) Uname() (string, error) { return "", nil }
func (numericOwner) Gname() (string, error) { return "", nil }

// attributesOf returns, as PAX records, the extended attributes that belong in an image: file capabilities and user.*.
// It returns nil on a file system without extended attributes.
func attributesOf(file string) map[string]string {
	const maxBytes = 64 << 10
	size, err := unix.Llistxattr(file, nil)
	if err != nil || size == 0 {
		return nil
	}
	records, buffer := map[string]string{}, make([]byte, maxBytes)
	if size, err = unix.Llistxattr(file, buffer); err != nil {
		return nil
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if name == "security.capability" || strings.HasPrefix(name, "user.") {
			if size, err := unix.Lgetxattr(file, name, buffer); err == nil {
				records["SCHILY.xattr."+name] = string(buffer[:size])
			}
		}
	}
	return records
}
