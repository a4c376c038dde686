package sparse

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
)

func TestAnyContentInAnyPiecesIsKeptAndItsZerosTakeNoSpace(t *testing.T) {
	random, name := rand.New(rand.NewPCG(1, 2)), t.TempDir()+"/file"
	for range 200 {
		content, marks := make([]byte, random.IntN(1<<20)), random.IntN(4)
		for range min(marks, len(content)) {
			content[random.IntN(len(content))] = 1
		}
		file, err := os.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		w := NewWriter(file)
		for rest := content; len(rest) > 0 && err == nil; {
			var n int
			n, err = w.Write(rest[:1+random.IntN(min(len(rest), 3*blockBytes))])
			rest = rest[n:]
		}
		var stat syscall.Stat_t
		err = errors.Join(err, w.Finish(), file.Close(), syscall.Stat(name, &stat))
		if got, _ := os.ReadFile(name); err != nil || !bytes.Equal(got, content) || stat.Blocks*512 > int64(marks+1)*64<<10 {
			t.Fatalf("%d bytes with %d marks became %d in %d sectors: %v", len(content), marks, len(got), stat.Blocks, err)
		}
	}
}
