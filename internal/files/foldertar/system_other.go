//go:build !linux

package foldertar

import (
	"errors"

	"golang.org/x/sys/unix"
)

func chmodAt(parent int, name string, mode uint32) error {
	return unix.Fchmodat(parent, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

func mkfifoAt(int, string) error { return errors.ErrUnsupported }
