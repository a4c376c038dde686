package diskguard

import (
	"errors"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
)

const (
	// A walk counts at most this many entries, and descends at most this many levels.
	maxEntries, maxDepth = foldertar.MaxEntries, 256
	// largeSize is the size from which a file is checked for holes.
	largeSize = 64 * bytesize.MiB
)

type inode struct{ device, number uint64 }

func inodeOf(stat *unix.Stat_t) inode {
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev has other types elsewhere.
}

// largeFiles holds what a walk found for each file of at least largeSize.
type largeFiles map[inode]largeFile

type largeFile struct {
	size, counted int64
	modified      unix.Timespec
}

// walk adds up the disk usage of folders in the same way as du, which is also how the kubelet measures it.
type walk struct {
	// started is when the guard started, and movedIn is when the sandbox entered its current pod. isChanged uses them
	// to decide whether a file on the root file system counts.
	started, movedIn time.Time
	// guessHoles is set on gVisor, where a sparse file looks fully allocated. A large file's growth then counts in full
	// only if it is plausible given lost, the fall in the disk's free space, or if the new part holds data.
	guessHoles    bool
	lost          int64
	before, large largeFiles

	// fresh collects the regular files of at least leeway bytes that changed after freshSince.
	freshSince time.Time
	fresh      []freshFile

	total   int64
	entries int
	linked  map[inode]bool
	buffer  []byte
}

func (w *walk) add(f folder) {
	if w.buffer == nil {
		w.buffer, w.linked, w.large = make([]byte, 32*bytesize.KiB), map[inode]bool{}, largeFiles{}
	}
	w.addBelow(f, unix.AT_FDCWD, f.path, ".", 0)
}

// addBelow adds everything below a directory. It skips entries that it cannot read, or that are removed meanwhile.
func (w *walk) addBelow(f folder, parent int, name, inside string, depth int) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	for w.entries < maxEntries {
		n, err := unix.ReadDirent(fd, w.buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return
		}
		_, _, names := unix.ParseDirent(w.buffer[:n], -1, nil)
		for _, name := range names {
			var stat unix.Stat_t
			child := path.Join(inside, name)
			if w.entries++; f.mounts[child] || unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue
			}
			if !f.isImage() || w.isChanged(&stat) {
				size := w.sizeOf(fd, name, &stat)
				w.total += size
				if size >= leeway && stat.Mode&unix.S_IFMT == unix.S_IFREG && time.Unix(stat.Ctim.Unix()).After(w.freshSince) {
					w.fresh = append(w.fresh, freshFile{path.Join(f.path, child), inodeOf(&stat), size})
				}
			}
			if stat.Mode&unix.S_IFMT == unix.S_IFDIR && depth < maxDepth {
				w.addBelow(f, fd, name, child, depth+1)
			}
		}
	}
}

// isChanged reports whether a file on the root file system has changed since the guard started. The ctime alone is not
// enough: after a restore, the new node may have unpacked the image later than that, which gives every file a recent
// ctime.
func (w *walk) isChanged(stat *unix.Stat_t) bool {
	changed, modified := time.Unix(stat.Ctim.Unix()), time.Unix(stat.Mtim.Unix())
	return changed.After(w.started) && (changed.After(w.movedIn) || modified.After(w.started))
}

// sizeOf returns the disk usage of one entry of a directory.
func (w *walk) sizeOf(directory int, name string, stat *unix.Stat_t) int64 {
	id, size := inodeOf(stat), stat.Blocks*512
	if stat.Nlink > 1 && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		if w.linked[id] {
			return 0
		}
		w.linked[id] = true
	}
	if !w.guessHoles {
		return size
	}
	// gVisor derives a file's block count from its length, so the count ignores holes and the unused part of the last
	// block.
	if size = (size + 4095) &^ 4095; size < largeSize {
		return size
	}
	file := w.before[id]
	switch growth := max(size-file.size, 0); {
	case growth > 2*w.lost+largeSize && !isMostlyData(directory, name, file.size, size):
		file.counted += w.lost
	case growth > 0:
		file.counted += growth
	case file.modified != stat.Mtim:
		file.counted += w.lost // A hole may have been filled.
	}
	w.large[id] = largeFile{size, min(file.counted, size), stat.Mtim}
	return w.large[id].counted
}
