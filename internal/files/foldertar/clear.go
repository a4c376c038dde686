package foldertar

import (
	"archive/tar"
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// clear empties a folder, and reports whether anything is left in it. It leaves mount points, pinned folders and the
// parent folders of both. It also leaves another user's entries that the caller may not remove, such as those of an
// init container.
func (u *unpacker) clear(opened *folder, path string, depth int) (left bool, err error) {
	if depth > MaxDepth {
		return true, failedAt(path, errTooDeep)
	}
	names, err := opened.names(u.buffer, MaxEntries)
	if err != nil {
		return true, failedAt(path, err)
	}
	for _, name := range names {
		stays, err := u.remove(opened.fd, name, join(path, name), depth+1)
		if err != nil {
			return true, err
		}
		left = left || stays
	}
	return left, nil
}

func (u *unpacker) remove(parent int, name, path string, depth int) (stays bool, err error) {
	if err := u.ctx.Err(); err != nil || u.mounts[path] {
		return true, err
	}
	stat, err := statAt(parent, name)
	if err != nil {
		return true, failedAt(path, err)
	}
	flags := 0
	if kindOf(stat) == unix.S_IFDIR {
		flags = unix.AT_REMOVEDIR
		var opened *folder
		if opened, err = openFolder(parent, name, stat, toChange); err == nil {
			left, err := u.clear(opened, path, depth)
			if err = cmp.Or(err, failedAt(path, opened.close())); err != nil || left || slices.Contains(u.pinned, path) {
				return true, err
			}
		}
	}
	if err == nil {
		err = unix.Unlinkat(parent, name, flags)
	}
	switch {
	case err == nil || errors.Is(err, unix.ENOENT):
		return false, nil
	case isDenied(err) && int(stat.Uid) != os.Geteuid():
		return true, nil
	default:
		return true, failedAt(path, err)
	}
}

// unpin removes pinned folders if the archive has something other than a folder at their path, or at a parent's path.
func (u *unpacker) unpin(parent level, entry *item) error {
	inTheWay := func(path string) bool { return strings.HasPrefix(path+"/", entry.Name+"/") }
	if entry.Typeflag == tar.TypeDir || !slices.ContainsFunc(u.pinned, inTheWay) {
		return nil
	}
	u.pinned = slices.DeleteFunc(u.pinned, inTheWay)
	if _, err := u.remove(parent.fd, entry.name, entry.Name, entry.depth); !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}
