package memguard

import (
	"fmt"
	"io"
	"syscall"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
)

// fullError is the error for an upload that would not fit in memory. It matches syscall.ENOSPC.
type fullError struct{ limit int64 }

func (e fullError) Error() string {
	return fmt.Sprintf("the sandbox is out of memory for this upload (limit %s): that folder is kept in memory, so upload to another", bytesize.Format(e.limit))
}

func (fullError) Is(target error) bool { return target == syscall.ENOSPC }

// Meter wraps the content of an upload to an absolute path. If the path is on tmpfs, as /dev/shm is, reading fails
// before the memory limit is reached. The guard cannot handle this case, because there is no process to kill.
func Meter(limit int64, path string, content io.Reader) io.Reader {
	if limit == 0 || !inMemory(path) {
		return content
	}
	read, _ := chooseMeter(limit)
	return &upload{content: content, read: read}
}

type upload struct {
	content io.Reader
	read    func() (reading, error)
	// allowed is how much more may arrive before the next reading.
	allowed int
}

func (u *upload) Read(p []byte) (int, error) {
	if u.allowed <= 0 {
		// Fail before the guard's reserve is reached, or the upload would get a process killed.
		if now, err := u.read(); err == nil && now.free() < reserve(now.limit)+8*bytesize.MiB {
			return 0, fullError{now.limit}
		}
		u.allowed = bytesize.MiB
	}
	n, err := u.content.Read(p)
	u.allowed -= n
	return n, err
}
