package memguard

import "golang.org/x/sys/unix"

// takenRAM is all the memory that is not free, or 0 if that is unknown.
func takenRAM() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return int64(info.Totalram-info.Freeram) * int64(info.Unit)
}
