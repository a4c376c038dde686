package diskguard

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
)

const mib = bytesize.MiB

func TestNestedFoldersAreCountedOnce(t *testing.T) {
	outer := t.TempDir()
	inner := filepath.Join(outer, "inner")
	if os.Mkdir(inner, 0o755) != nil || os.WriteFile(inner+"/f", make([]byte, 2*mib), 0o644) != nil || os.Symlink(inner, outer+"/link") != nil {
		t.Fatal("cannot make the tree")
	}
	quotas, _ := quotasOf(Options{Limit: 9 * mib, FolderLimits: map[string]int64{outer: 8 * mib, inner: 7 * mib}})
	g := Start(Options{})
	for i, want := range []int64{0, 2, 2} {
		if g.measure(quotas[i], quotas[i].folders); quotas[i].used/mib != want || quotas[i].covers(inner+"/f") != (want > 0) || quotas[i].covers(outer+"2/f") {
			t.Errorf("%s: got %+v, want %d MiB", quotas[i].what, quotas[i], want)
		}
	}
}

func TestHolesAreToldFromDataByWhatTheDiskLost(t *testing.T) {
	var large largeFiles
	for _, step := range []struct {
		what                       string
		size, modified, lost, want int64
	}{
		{"written", 1000, 1, 990, 1000},
		{"made longer with a hole", 90_000, 2, 5, 1005},
		{"left alone while others write", 90_000, 2, 3000, 1005},
		{"written in the hole", 90_000, 3, 500, 1505},
		{"cut", 100, 4, 0, 100},
	} {
		w := walk{guessHoles: true, lost: step.lost * mib, before: large, large: largeFiles{}}
		got := w.sizeOf(unix.AT_FDCWD, "", &unix.Stat_t{Ino: 1, Nlink: 1, Blocks: step.size * mib / 512, Mtim: unix.Timespec{Sec: step.modified}})
		if large = w.large; got != step.want*mib {
			t.Errorf("%s: counted %d MiB, want %d", step.what, got/mib, step.want)
		}
	}
}

// The disk loses no space if another pod deletes as much as this one writes.
func TestDataCountsEvenIfTheDiskLostNothing(t *testing.T) {
	const size = 80 * mib
	for _, c := range []struct{ written, want int64 }{{size, size}, {mib, 0}} {
		path := filepath.Join(t.TempDir(), "file")
		if os.WriteFile(path, bytes.Repeat([]byte("x"), int(c.written)), 0o644) != nil || os.Truncate(path, size) != nil {
			t.Fatal("cannot make the file")
		}
		w := walk{guessHoles: true, large: largeFiles{}}
		if got := w.sizeOf(unix.AT_FDCWD, path, &unix.Stat_t{Nlink: 1, Blocks: size / 512}); got != c.want {
			t.Errorf("with %d MiB of data, counted %d MiB, want %d", c.written/mib, got/mib, c.want/mib)
		}
	}
}

func TestOnlyChangesToTheImageCount(t *testing.T) {
	w := walk{started: time.Unix(100, 0), movedIn: time.Unix(200, 0)}
	for what, c := range map[string]struct {
		changed, modified int64
		want              bool
	}{
		"in the image":                    {50, 10, false},
		"in the image, dated ahead":       {50, 999, false},
		"in the new node's image":         {150, 10, false},
		"written before the restore":      {150, 150, true},
		"unpacked with its old date kept": {250, 10, true},
	} {
		if got := w.isChanged(&unix.Stat_t{Ctim: unix.Timespec{Sec: c.changed}, Mtim: unix.Timespec{Sec: c.modified}}); got != c.want {
			t.Errorf("%s: got %v", what, got)
		}
	}
}

func TestWalksAreRationedAfterAFalseAlarm(t *testing.T) {
	minuteAgo := time.Now().Add(-time.Minute)
	q := quota{limit: 4096 * mib, lost: 5000 * mib, walkedAt: minuteAgo, confirmedAt: minuteAgo, walkTime: time.Hour}
	if q.room() >= 0 || !q.needsWalk() {
		t.Error("a first alarm was not believed")
	}
	if q.falseAlarm = true; q.needsWalk() {
		t.Error("a neighbour's writes led to another long walk")
	}
	if q.rate = 100 * mib; !q.needsWalk() {
		t.Error("the sandbox's own growth was ignored")
	}
}

func TestASlowWriterCannotPushTheCeilingAhead(t *testing.T) {
	q := quota{limit: 32 * mib}
	for used := int64(25 * mib); used < 27*mib; used += mib / 4 {
		q.setUsed(used)
	}
	if q.ceiling() != 26*mib {
		t.Errorf("the ceiling is %d", q.ceiling())
	}
	if q.setUsed(mib); q.ceiling() != 24*mib {
		t.Errorf("after a deletion the ceiling is %d", q.ceiling())
	}
}

func TestOnlyTheProcessesThatFilledTheDiskAreWriters(t *testing.T) {
	now := time.Now()
	tree := []proctree.Process{{PID: 2, Name: "logger"}, {PID: 3, Name: "dd"}, {PID: 4, Name: "dd"}, {PID: 5, Name: "editor"}}
	before := openFiles{{0, 2}: {size: 900 * mib}}
	after := openFiles{
		{0, 2}: {901 * mib, now, []int{2}}, {0, 3}: {200 * mib, now, []int{3}}, {0, 4}: {100 * mib, now, []int{4}},
		{0, 5}: {900 * mib, now.Add(-time.Hour), []int{5}},
	}
	if got := openWriters(tree, before, after, 301*mib, now); !slices.Equal(got, tree[1:3]) {
		t.Errorf("got %+v", got)
	}
	if got := openWriters(tree, before, openFiles{{0, 2}: after[inode{0, 2}]}, 301*mib, now); got != nil {
		t.Errorf("once the writers had ended, got %+v", got)
	}
}
