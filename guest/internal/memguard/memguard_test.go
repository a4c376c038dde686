package memguard

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
)

const mib = bytesize.MiB

func TestCgroupsCountNoPageCache(t *testing.T) {
	const v2 = "anon 1000\nfile 900000\nshmem 200\nkernel 5030\nslab_reclaimable 5000\npagetables 10\nsock 4\n"
	for name, c := range map[string]struct {
		membership string
		files      map[string]string
		want       reading
	}{
		"v2 in a namespace": {
			"0::/\n", map[string]string{"memory.max": "4096\n", "memory.stat": v2, "memory.events": "oom 9\noom_kill 3\n"},
			reading{4096, 1234, 200},
		},
		"v2 with the node's tree and no limit": {
			"0::/pod/c\n", map[string]string{"memory.stat": "anon 7\n", "pod/c/memory.max": "max\n", "pod/c/memory.stat": v2, "pod/c/memory.events": "oom_kill 3\n"},
			reading{9999, 1234, 200},
		},
		"v1 with no limit": {
			"5:cpu:/pod/c\n4:memory:/pod/c\n0::/\n", map[string]string{
				"memory/memory.limit_in_bytes": "9223372036854771712\n", "memory/memory.oom_control": "under_oom 0\noom_kill 3\n",
				"memory/memory.stat": "total_cache 900000\ntotal_rss 1000\ntotal_shmem 200\n",
			},
			reading{9999, 1200, 200},
		},
	} {
		mount := t.TempDir()
		for path, text := range c.files {
			path = filepath.Join(mount, path)
			if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
				t.Fatal("cannot write", path)
			}
		}
		group, found := findCgroup(mount, c.membership, 9999)
		if got, err := group.read(); !found || err != nil || got != c.want || group.kernelKills() != 3 {
			t.Errorf("%s: got %+v, %v, %d kills", name, got, err, group.kernelKills())
		}
	}
	if _, found := findCgroup(t.TempDir(), "0::/\n", 9999); found {
		t.Error("found a cgroup where none is mounted")
	}
}

func TestGVisorsMemoryIsThePods(t *testing.T) {
	for name, c := range map[string]struct{ total, anon, own, wantFree int64 }{
		"alone":                     {560, 100, 90, 412},
		"no overhead for the class": {512, 100, 90, 364},
		"nearly full":               {560, 500, 10, 12},
		"a large sidecar":           {2096, 1000, 100, 412},
		"large beside a sidecar":    {2096, 1000, 500, 12},
		"a sidecar fills the pod":   {1072, 1020, 100, 4},
	} {
		fields := map[string]int64{"MemTotal": c.total * mib, "AnonPages": c.anon * mib, "Mapped": 40 * mib}
		if got := gVisorReading(fields, min(c.anon+40, c.total)*mib, 512*mib, func() int64 { return c.own * mib }); got.free() != c.wantFree*mib {
			t.Errorf("%s: %d MiB are free, want %d", name, got.free()/mib, c.wantFree)
		}
	}
	lagging := map[string]int64{"MemTotal": 560 * mib, "AnonPages": 100 * mib, "Mapped": 40 * mib}
	if got := gVisorReading(lagging, 540*mib, 512*mib, nil); got.used != 500*mib {
		t.Errorf("while meminfo lags, %d MiB are used", got.used/mib)
	}
}

func TestFilesInMemoryLeaveRoomToRemoveThem(t *testing.T) {
	g := &guard{}
	byProcesses, byFiles := reading{512 * mib, 480 * mib, 0}, reading{512 * mib, 480 * mib, 470 * mib}
	if g.ease(byProcesses); g.room(byProcesses) >= 0 {
		t.Error("the reserve was eased for processes")
	}
	if g.ease(byFiles); g.room(byFiles) != 16*mib {
		t.Errorf("there is room for %d", g.room(byFiles))
	}
	if g.room(reading{512 * mib, 10 * mib, 0}); g.room(byFiles) >= 0 {
		t.Error("the reserve stayed eased after the files had gone")
	}
}

func TestTheGuardLooksMoreOftenAsRoomShrinks(t *testing.T) {
	for room, want := range map[int64]time.Duration{0: shortestPause, 512 * mib: 125 * time.Millisecond, 1 << 62: longestPause} {
		if got := pauseFor(room); got != want {
			t.Errorf("%d: got %v, want %v", room, got, want)
		}
	}
}

func FuzzFields(f *testing.F) {
	f.Add("anon -1\nx 18446744073709551615 kB", uint32(7))
	f.Fuzz(func(t *testing.T, noise string, size uint32) {
		fields := parseFields(noise + "\nMemTotal:   " + strconv.Itoa(int(size)) + " kB\n")
		for name, value := range fields {
			if value < 0 || fields["MemTotal"] != int64(size)*1024 {
				t.Errorf("%q is %d, and MemTotal is %d", name, value, fields["MemTotal"])
			}
		}
	})
}

func TestASmallProcessIsSparedWhileALargeOnesMemoryComesBack(t *testing.T) {
	const mib = 1 << 20
	recent := kill{at: time.Now(), resident: 200 * mib}
	for name, c := range map[string]struct {
		last     kill
		now      reading
		resident int64
		spared   bool
	}{
		"a small one":             {recent, reading{}, mib, true},
		"another large one":       {recent, reading{}, 50 * mib, false},
		"one that fills /dev/shm": {recent, reading{inFiles: 20 * mib}, mib, false},
		"long after the kill":     {kill{at: time.Now().Add(-time.Hour), resident: 200 * mib}, reading{}, mib, false},
		"before any kill":         {kill{}, reading{}, 0, false},
	} {
		if got := c.last.explains(c.now, c.resident); got != c.spared {
			t.Errorf("%s: spared is %t", name, got)
		}
	}
}
