package foldertar

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// chmodAt changes a mode without following a symbolic link. It goes through /proc/self/fd, because only Linux 6.6 and
// later have a single system call for this.
func chmodAt(parent int, name string, mode uint32) error {
	fd, err := openAt(parent, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if kindOf(&stat) == unix.S_IFLNK {
		return unix.ELOOP
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

func mkfifoAt(parent int, name string) error { return unix.Mkfifoat(parent, name, 0o600) }
