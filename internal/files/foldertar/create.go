package foldertar

import (
	"archive/tar"
	"cmp"
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

const writeFlags = unix.O_WRONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

// create makes one entry. It leaves a file or folder open, to be filled.
func (u *unpacker) create(parent level, entry *item) error {
	switch entry.Typeflag {
	case tar.TypeDir:
		return u.createFolder(parent, entry)
	case tar.TypeReg:
		return u.createFile(parent, entry)
	case tar.TypeLink:
		for mount := range u.mounts {
			if strings.HasPrefix(entry.Linkname+"/", mount+"/") {
				return unix.EXDEV
			}
		}
		return link(u.levels[0].fd, entry.Linkname, parent.fd, entry.name)
	case tar.TypeSymlink:
		if err := unix.Symlinkat(entry.Linkname, parent.fd, entry.name); err != nil {
			return err
		}
		return cmp.Or(setOwnerAt(parent.fd, entry), setTime(parent.fd, entry.name, entry))
	case tar.TypeFifo:
		if err := mkfifoAt(parent.fd, entry.name); err != nil {
			return err
		}
		return cmp.Or(setOwnerAt(parent.fd, entry), chmodAt(parent.fd, entry.name, modeOf(entry)),
			setTime(parent.fd, entry.name, entry))
	default:
		return nil // Devices are never created.
	}
}

func (u *unpacker) createFolder(parent level, entry *item) error {
	err := unix.Mkdirat(parent.fd, entry.name, toChange)
	existed := parent.existed && errors.Is(err, unix.EEXIST)
	if err != nil && !existed {
		return err
	}
	stat, err := statAt(parent.fd, entry.name)
	if err != nil {
		return err
	}
	opened, err := openFolder(parent.fd, entry.name, stat, toChange)
	if err == nil {
		u.levels[entry.depth] = level{opened, entry, existed}
	}
	return err
}

func (u *unpacker) createFile(parent level, entry *item) error {
	fd, err := openAt(parent.fd, entry.name, writeFlags|unix.O_CREAT|unix.O_EXCL)
	if parent.existed && errors.Is(err, unix.EEXIST) {
		// The caller could not remove this file, but may be allowed to write to it.
		if stat, statErr := statAt(parent.fd, entry.name); statErr == nil && kindOf(stat) == unix.S_IFREG && stat.Nlink == 1 {
			fd, err = openAt(parent.fd, entry.name, writeFlags|unix.O_TRUNC)
		}
	}
	if err != nil {
		return err
	}
	u.file, u.fileItem = fd, entry
	setMetadata(fd, entry.Header)
	if entry.sparseSize > 0 {
		return unix.Ftruncate(fd, entry.sparseSize)
	}
	return nil
}

// link makes a hard link to target, a path relative to the open folder from. It opens one path component at a time, so
// that it never follows a symbolic link.
func link(from int, target string, parent int, name string) error {
	first, rest, nested := strings.Cut(target, "/")
	if !nested {
		return unix.Linkat(from, target, parent, name, 0)
	}
	stat, err := statAt(from, first)
	if err != nil {
		return err
	}
	if kindOf(stat) != unix.S_IFDIR {
		return unix.ENOTDIR
	}
	opened, err := openFolder(from, first, stat, toRead)
	if err != nil {
		return err
	}
	return cmp.Or(link(opened.fd, rest, parent, name), opened.close())
}

func modeOf(entry *item) uint32 { return uint32(entry.Mode & permissionBits) }

// setOwnerAndMode sets the owner before the mode, because changing the owner clears the setuid and setgid bits.
func setOwnerAndMode(fd int, entry *item) error {
	err := setOwner(entry, func(uid, gid int) error { return unix.Fchown(fd, uid, gid) })
	return cmp.Or(err, unix.Fchmod(fd, modeOf(entry)))
}

func setOwnerAt(parent int, entry *item) error {
	return setOwner(entry, func(uid, gid int) error {
		return unix.Fchownat(parent, entry.name, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// setOwner sets the user and the group. If that is not permitted it sets only the group, or else neither. EINVAL, which
// means that an ID is not mapped in the user namespace, also counts as not permitted.
func setOwner(entry *item, chown func(uid, gid int) error) error {
	for _, uid := range []int{entry.Uid, -1} {
		if err := chown(uid, entry.Gid); !isDenied(err) && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	return nil
}

func setTime(parent int, name string, entry *item) error {
	moment, err := unix.TimeToTimespec(entry.ModTime)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(parent, name, []unix.Timespec{moment, moment}, unix.AT_SYMLINK_NOFOLLOW)
}
