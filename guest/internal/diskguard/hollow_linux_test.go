package diskguard

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCuttingZerosKeepsEveryByte(t *testing.T) {
	const size = 5*mib + 7
	for _, last := range []int64{0, mib + 6, mib + 7, size - 1} {
		content, path := make([]byte, size), filepath.Join(t.TempDir(), "file")
		content[last] = 1
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
		var stat unix.Stat_t
		fd, err := unix.Open(path, unix.O_RDWR, 0)
		if err != nil || unix.Fstat(fd, &stat) != nil {
			t.Fatal("cannot open the file", err)
		}
		end, err := cutZeros(fd, &stat)
		_ = unix.Close(fd)
		if got, _ := os.ReadFile(path); err != nil || end <= last || end > last+mib || !bytes.Equal(got, content) {
			t.Errorf("with data at %d: got %d, %v, and %d bytes", last, end, err, len(got))
		}
	}
}
