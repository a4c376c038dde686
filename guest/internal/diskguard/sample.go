package diskguard

import (
	"math/rand/v2"
	"slices"

	"golang.org/x/sys/unix"
)

const sampleCount, sampleSize = 32, 4096

// isMostlyData reports whether most of a file between two offsets is something other than zeros, and so cannot be a
// hole. It reads only a sample. The sample is random, because a disk image has its few written blocks at regular
// intervals. A file that cannot be read counts as zeros.
func isMostlyData(directory int, name string, from, to int64) bool {
	fd, err := unix.Openat(directory, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	block, withData := make([]byte, sampleSize), 0
	for range sampleCount {
		n, err := unix.Pread(fd, block, from+rand.Int64N(to-from))
		if err == nil && slices.ContainsFunc(block[:n], func(b byte) bool { return b != 0 }) {
			withData++
		}
	}
	return withData > sampleCount*3/4
}
