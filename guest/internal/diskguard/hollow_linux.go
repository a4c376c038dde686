package diskguard

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
)

var errChanged = errors.New("the file has changed meanwhile")

// hollow makes holes of a file's unwritten space, and returns the most that it can still take on the disk.
// The file keeps its length, contents and modification time. Nothing may write to it meanwhile.
func hollow(path string, id inode) (left int64, err error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	var before, after unix.Stat_t
	if err := unix.Fstat(fd, &before); err != nil {
		return 0, err
	} else if inodeOf(&before) != id {
		return 0, errChanged
	}
	// Punching far past the end releases nothing, and shows whether the file system can do it.
	const punch = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	canPunch := unix.Fallocate(fd, punch, before.Size+bytesize.GiB, 1) == nil
	if canPunch {
		err = punchUnwritten(fd, punch, before.Size)
	} else {
		left, err = cutZeros(fd, &before)
	}
	if err != nil {
		return 0, err
	}
	_ = unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{before.Atim, before.Mtim}, unix.AT_SYMLINK_NOFOLLOW) // Only its owner may.
	if canPunch {
		err = unix.Fstat(fd, &after)
		left = after.Blocks * 512
	}
	return left, err
}

// punchUnwritten relies on file systems reporting reserved space as a hole until it is written.
func punchUnwritten(fd int, punch uint32, size int64) error {
	for offset := int64(0); offset < size; {
		hole, err := unix.Seek(fd, offset, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		if offset, err = unix.Seek(fd, hole, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			offset = size
		} else if err != nil {
			return err
		}
		if offset > hole {
			if err := unix.Fallocate(fd, punch, hole, offset-hole); err != nil {
				return err
			}
		}
	}
	// This releases what was reserved past the end.
	var now unix.Stat_t
	if err := unix.Fstat(fd, &now); err != nil {
		return err
	}
	return unix.Ftruncate(fd, now.Size)
}

// cutZeros is for gVisor, which neither shows holes nor punches them. It cuts off the zeros at the file's end, grows
// the file again, and returns where its data ends.
func cutZeros(fd int, before *unix.Stat_t) (end int64, err error) {
	buffer, zeros := make([]byte, bytesize.MiB), make([]byte, bytesize.MiB)
	for end = before.Size; end > 0; {
		chunk := buffer[:min(end, bytesize.MiB)]
		if n, err := unix.Pread(fd, chunk, end-int64(len(chunk))); err != nil {
			return 0, err
		} else if !bytes.Equal(chunk[:n], zeros[:len(chunk)]) {
			break
		}
		end -= int64(len(chunk))
	}
	if end == before.Size {
		return end, nil
	}
	// The reading takes a while, and neither a new command nor a sidecar is held.
	var now unix.Stat_t
	if err := unix.Fstat(fd, &now); err != nil {
		return 0, err
	} else if now.Size != before.Size || now.Mtim != before.Mtim {
		return 0, errChanged
	}
	if err := unix.Ftruncate(fd, end); err != nil {
		return 0, err
	}
	return end, unix.Ftruncate(fd, before.Size)
}
