package process

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes orphans our children even when we aren't PID 1, as in a
// pod that shares its process namespace. If it fails, the real PID 1 gets them.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// fileInMemory returns an anonymous in-memory file, which needs no writable folder and leaves nothing behind.
func fileInMemory(content string) (*os.File, error) {
	fd, err := unix.MemfdCreate("script", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "script")
	if _, err := file.WriteAt([]byte(content), 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// eraseWholeCharacters tells a terminal that its input is UTF-8. Otherwise Backspace removes one byte of a character.
func eraseWholeCharacters(terminal *os.File) error {
	settings, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(int(terminal.Fd()), unix.TCSETS, settings)
}

// mayChangeUsers reports whether the guest has the capabilities to run commands as other users. That includes CAP_KILL,
// without which it could neither kill nor freeze such a command.
func mayChangeUsers() bool {
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_KILL
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&needed == needed
}
