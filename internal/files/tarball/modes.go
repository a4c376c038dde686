package tarball

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
)

// ownerBits are the permissions that the owner needs to create entries in a folder.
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
	m.later[strings.Clone(name)] = mode // Without Clone, name would keep its whole tar header in memory.
}

// reopen makes an existing read-only folder writable until finish, if it has the same mode as the source folder. This
// lets a copy be repeated onto the result of an earlier one.
func (m *folderModes) reopen(name string, mode fs.FileMode) {
	if mode&ownerBits == ownerBits {
		return
	}
	if info, err := m.root.Lstat(name); err == nil && info.Mode().Perm() == mode {
		m.set(name, mode)
	}
}

// finish sets the deferred modes. It handles inner folders first, while their parents can still be entered.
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

// chmod sets a folder's mode, but keeps the setgid bit that folders inherit in a shared volume. It ignores errors
// because the content matters more. They come from a file system that has no modes, or from another user's folder.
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
