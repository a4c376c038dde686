package memguard

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
)

const (
	meminfo = "/proc/meminfo"
	// gVisorOverhead is how much of the pod's limit gVisor's own kernel and file proxy use. It is not visible from
	// inside the sandbox.
	gVisorOverhead = 48 * bytesize.MiB
)

// chooseMeter returns a function that measures memory on this runtime. If there is a cgroup to read, it also returns a
// function that counts the kernel's OOM kills.
func chooseMeter(limit int64) (read func() (reading, error), kernelKills func() int64) {
	if proctree.OnGVisor() {
		return (&gVisorMeter{limit: limit}).read, nil
	}
	if group, found := ownCgroup(limit); found {
		return group.read, group.kernelKills
	}
	return func() (reading, error) { return reading{limit: limit, used: residentSum()}, nil }, nil
}

func ownCgroup(limit int64) (cgroup, bool) {
	// A guest that another process started shares its cgroup with that one, and perhaps with a whole machine.
	if !proctree.LeadsContainer() {
		return cgroup{}, false
	}
	membership, _ := os.ReadFile("/proc/self/cgroup")
	return findCgroup("/sys/fs/cgroup", string(membership), limit)
}

// residentSum overstates the use, since it counts shared pages once for each process.
func residentSum() (sum int64) {
	tree, _ := proctree.Descendants()
	for _, p := range tree {
		sum += p.Resident
	}
	return sum
}

// gVisorMeter reads /proc/meminfo only when takenRAM has changed, because system calls are expensive on gVisor.
type gVisorMeter struct {
	limit, taken int64
	last         reading
}

func (m *gVisorMeter) read() (reading, error) {
	if m.taken > 0 && m.taken == takenRAM() {
		return m.last, nil
	}
	fields, err := readFields(meminfo)
	m.taken = takenRAM()
	m.last = gVisorReading(fields, m.taken, m.limit, residentSum)
	if err != nil || m.taken >= fields["MemTotal"] {
		m.taken = 0
	}
	return m.last, err
}

// gVisorReading computes a reading from the fields of /proc/meminfo, which cover all the pod's containers. MemTotal is
// the pod's limit, if it has one.
func gVisorReading(fields map[string]int64, taken, limit int64, ownUse func() int64) reading {
	// Unlike Linux, gVisor counts tmpfs in AnonPages, and all page cache in Mapped. Use the larger of two estimates,
	// because each can be too low. AnonPages lags, and more so in a busy sandbox. taken is up to date, but it is capped
	// at MemTotal, which the page cache alone can reach.
	own := reading{limit: limit, used: max(fields["AnonPages"], taken-fields["Mapped"]), inFiles: fields["Shmem"]}
	podFree := fields["MemTotal"] - gVisorOverhead - own.used
	if own.free() < reserve(limit) && podFree > own.free()+reserve(limit) {
		// The pod has more room than this container, so the usage may be other containers'. Count only our own.
		own.used = min(own.used, ownUse()+own.inFiles)
	}
	own.used = max(own.used, limit-podFree)
	return own
}

// cgroup is the container's memory cgroup, of either version.
type cgroup struct {
	dir, limitFile, eventsFile string
	limit                      int64
	use                        func(stat map[string]int64) (used, inFiles int64)
}

// findCgroup locates the memory cgroup, given the text of /proc/self/cgroup as membership. A container sees its own
// cgroup either at the path in that text or at the root of the mount.
func findCgroup(mount, membership string, limit int64) (cgroup, bool) {
	group, path := cgroup{mount, "memory.max", "memory.events", limit, useInV2}, ""
	for line := range strings.Lines(membership) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		if controllers, at, _ := strings.Cut(rest, ":"); controllers == "memory" {
			group, path = cgroup{filepath.Join(mount, "memory"), "memory.limit_in_bytes", "memory.oom_control", limit, useInV1}, at
			break
		} else if controllers == "" {
			path = at
		}
	}
	for _, dir := range []string{filepath.Join(group.dir, filepath.Join("/", path)), group.dir} {
		if _, err := os.Stat(filepath.Join(dir, group.limitFile)); err == nil {
			group.dir = dir
			return group, true
		}
	}
	return group, false
}

func useInV1(stat map[string]int64) (used, inFiles int64) {
	return stat["total_rss"] + stat["total_shmem"], stat["total_shmem"]
}

func useInV2(stat map[string]int64) (used, inFiles int64) {
	// The total "kernel" exists only since Linux 5.18, so also add up its main parts.
	kernel := max(stat["kernel"]-stat["slab_reclaimable"], stat["kernel_stack"]+stat["pagetables"]+stat["slab_unreclaimable"])
	return stat["anon"] + stat["shmem"] + stat["sock"] + kernel, stat["shmem"]
}

func (c cgroup) read() (reading, error) {
	stat, err := readFields(filepath.Join(c.dir, "memory.stat"))
	now := reading{limit: c.limit}
	now.used, now.inFiles = c.use(stat)
	// Read the limit each time, because a pod can be resized while it runs. With no limit, cgroup v2 reports "max" and
	// v1 reports nearly the largest int64.
	text, _ := proctree.ReadFile(filepath.Join(c.dir, c.limitFile))
	if limit, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && limit < 1<<60 {
		now.limit = limit
	}
	return now, err
}

func (c cgroup) kernelKills() int64 {
	events, _ := readFields(filepath.Join(c.dir, c.eventsFile))
	return events["oom_kill"]
}

func readFields(path string) (map[string]int64, error) {
	text, err := proctree.ReadFile(path)
	return parseFields(text), err
}

// parseFields reads lines such as "anon 4096" and "MemTotal:   512 kB".
func parseFields(text string) map[string]int64 {
	fields := map[string]int64{}
	for line := range strings.Lines(text) {
		name, rest, _ := strings.Cut(line, " ")
		number, inKiB := strings.CutSuffix(strings.TrimSpace(rest), " kB")
		if value, err := strconv.ParseUint(number, 10, 52); err == nil {
			if inKiB {
				value *= bytesize.KiB
			}
			fields[strings.TrimSuffix(name, ":")] = int64(value)
		}
	}
	return fields
}
