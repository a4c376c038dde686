package tarball

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
)

// ownerBits are what it takes to fill a folder.
const ownerBits = 0o700

// folderModes gives folders their modes. A read-only folder gets its mode only once it has been filled.
type folderModes struct {
	root  *os.Root
	later map[string]fs.FileMode
}

func (m *folderModes) set(name string, mode fs.FileMode) {
	m.chmod(name, mode|ownerBits)
	if mode&ownerBits == ownerBits {
		return
	}
	if m.later == nil {
		m.later = map[string]fs.FileMode{}
	}
	m.later[strings.Clone(name)] = mode // Otherwise it would keep its whole header in memory.
}

// reopen lets a copy be repeated: a read-only folder that has the source's mode is writable until finish.
func (m *folderModes) reopen(name string, mode fs.FileMode) {
	if mode&ownerBits == ownerBits {
		return
	}
	if info, err := m.root.Lstat(name); err == nil && info.Mode().Perm() == mode {
		m.set(name, mode)
	}
}

// finish does the inner folders first, while the outer ones can still be entered.
func (m *folderModes) finish() {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(m.later))) {
		if name != "." {
			m.chmod(name, m.later[name])
		}
	}
	if mode, closed := m.later["."]; closed {
		m.chmod(".", mode)
	}
}

// chmod keeps the setgid bit that a folder inherits in a shared volume. It ignores a refusal, which comes
// from a file system that has no modes or from someone else's folder, because the content matters more.
func (m *folderModes) chmod(name string, mode fs.FileMode) {
	folder, err := m.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer folder.Close()
	if info, err := folder.Stat(); err == nil && info.IsDir() && info.Mode().Perm() != mode {
		_ = folder.Chmod(mode | info.Mode()&fs.ModeSetgid)
	}
}
