package foldertar

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	permissionBits = 0o7777
	readFlags      = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	// The owner's permissions that it takes to read a folder, and to change it.
	toRead, toChange = 0o500, 0o700
)

// folder is an open folder.
type folder struct {
	fd int
	// oldMode is restored by close if unlocked is true, which means that openFolder had to add permissions.
	oldMode  uint32
	unlocked bool
}

// openFolder opens the folder name in parent. If the caller owns the folder but lacks the permissions in need, it adds
// them until the folder is closed.
func openFolder(parent int, name string, stat *unix.Stat_t, need uint32) (*folder, error) {
	f := &folder{oldMode: permissionsOf(stat)}
	if f.oldMode&need != need && int(stat.Uid) == os.Geteuid() {
		// Carry on if the chmod fails, as it does on a read-only mount, because root can open the folder anyway.
		f.unlocked = chmodAt(parent, name, f.oldMode|need) == nil
	}
	var err error
	f.fd, err = openAt(parent, name, readFlags|unix.O_DIRECTORY)
	if err != nil && f.unlocked {
		err = errors.Join(err, chmodAt(parent, name, f.oldMode))
	}
	return f, err
}

func (f *folder) close() (err error) {
	if f.unlocked {
		err = unix.Fchmod(f.fd, f.oldMode)
	}
	return errors.Join(err, unix.Close(f.fd))
}

// names lists the folder in order. It can be called only once.
func (f *folder) names(buffer []byte, most int) (names []string, err error) {
	for {
		n, err := unix.ReadDirent(f.fd, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if n == 0 {
			slices.Sort(names)
			return names, nil
		}
		if _, _, names = unix.ParseDirent(buffer[:n], -1, names); len(names) > most {
			return nil, errTooMany
		}
	}
}

func openAt(parent int, name string, flags int) (int, error) {
	for {
		if fd, err := unix.Openat(parent, name, flags, 0o600); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func statAt(parent int, name string) (*unix.Stat_t, error) {
	var stat unix.Stat_t
	return &stat, unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
}

func kindOf(stat *unix.Stat_t) int { return int(stat.Mode) & unix.S_IFMT }

func permissionsOf(stat *unix.Stat_t) uint32 { return uint32(int(stat.Mode) & permissionBits) }

func isDenied(err error) bool { return errors.Is(err, fs.ErrPermission) }

func join(path, name string) string {
	if path == rootName {
		return name
	}
	return path + "/" + name
}
