package diskguard

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
)

var errChanged = errors.New("the file has changed meanwhile")

// hollow frees the space that a file has reserved but not written, by turning it into holes. It returns an upper bound
// on the disk space that the file still uses. The file keeps its length, contents and modification time. Nothing may
// write to it meanwhile.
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
	// Restore the timestamps. This works only for the file's owner, so a failure is ignored.
	_ = unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{before.Atim, before.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
	if canPunch {
		err = unix.Fstat(fd, &after)
		left = after.Blocks * 512
	}
	return left, err
}

// punchUnwritten punches a hole in each unwritten range of the file. It finds them with SEEK_HOLE, because file systems
// report reserved space as a hole until it is written.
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
	// Truncating the file to its own size releases any space that was reserved past its end.
	var now unix.Stat_t
	if err := unix.Fstat(fd, &now); err != nil {
		return err
	}
	return unix.Ftruncate(fd, now.Size)
}

// cutZeros is the fallback for gVisor, which can neither report holes nor punch them. It truncates the zeros at the end
// of the file, and then extends the file to its old length, which leaves a hole. It returns where the data ends.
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
	// Check that the file did not change while it was read. The freeze does not cover a new command or a sidecar.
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
