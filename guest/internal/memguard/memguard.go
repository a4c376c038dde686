// Package memguard kills the largest process before the sandbox reaches its memory limit. At the limit, the kernel
// would kill the whole of a gVisor sandbox, and on cgroup v2 the whole container.
package memguard

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	// fastestGrowth is the highest allocation rate that the guard allows for, in bytes a second. The guard checks again
	// before that rate could use up the remaining memory.
	fastestGrowth               = 4 * bytesize.GiB
	shortestPause, longestPause = 2 * time.Millisecond, time.Second
	steadyTime                  = 5 * time.Second
	// dyingTime is the longest that the guard waits for a killed process to give its memory back.
	dyingTime = 2 * time.Second
	// releaseTime allows for gVisor, which frees a process's memory a moment after it has ended.
	releaseTime = 200 * time.Millisecond
	// slowReleaseTime is how long gVisor can take to free that memory on a busy node.
	slowReleaseTime = 10 * time.Second

	fix = "Use less memory, or raise resources.limits.memory in the sandbox's template."
)

// reading is one measurement of the sandbox's memory. The page cache does not count as used, because the kernel can
// reclaim it.
type reading struct {
	limit, used int64
	// inFiles is the part of used that is in tmpfs or shared memory, which killing a process may not free.
	inFiles int64
}

func (r reading) free() int64 { return r.limit - r.used }

// reserve returns how much memory the guard keeps free. It covers what is allocated between two readings, and while the
// guard picks a process to kill.
func reserve(limit int64) int64 {
	return min(limit/4, 32*bytesize.MiB+limit/32, bytesize.GiB)
}

type guard struct {
	processes *process.Supervisor
	gate      *gate.Gate
	brake     brake
	read      func() (reading, error)
	// eased, if set, is a smaller reserve that applies while files in memory take up the usual one. Without it, the
	// guard would kill even the command that removes those files.
	eased *int64
	// Since steadySince, the usage has stayed near steadyUsage and no command has started.
	steadyUsage int64
	steadySince time.Time
	started     <-chan struct{}
	// lastKill is forgotten as soon as there is room again.
	lastKill kill
}

type kill struct {
	at                time.Time
	resident, inFiles int64
}

// explains reports whether the excess usage is probably memory that the last killed process has not released yet. If
// so, killing a much smaller process, which uses resident bytes, would not help.
func (k kill) explains(now reading, resident int64) bool {
	return time.Since(k.at) < slowReleaseTime && resident < k.resident/8 && now.inFiles < k.inFiles+4*bytesize.MiB
}

// Start guards the processes for as long as the guest runs. It must be called before any command runs.
func Start(processes *process.Supervisor, gate *gate.Gate, limit int64) {
	read, kernelKills := chooseMeter(limit)
	if kernelKills != nil {
		processes.Watch(func() func(guestwire.Exit) process.Cause {
			before := kernelKills()
			return func(exit guestwire.Exit) process.Cause {
				if exit.Code != guestwire.CodeKilled || kernelKills() <= before {
					return process.Cause{}
				}
				return process.Cause{Reason: guestwire.ReasonOutOfMemory, Message: fmt.Sprintf(
					"The sandbox ran out of memory (limit %s), so the kernel killed a process. %s", bytesize.Format(limit), fix)}
			}
		})
	}
	go (&guard{processes: processes, gate: gate, read: read}).run()
}

func (g *guard) run() {
	for warned := false; ; {
		started := g.processes.AwaitProcesses()
		if started != g.started {
			g.started, g.steadySince = started, time.Now()
		}
		now, err := g.read()
		switch room := g.room(now); {
		case err != nil:
			if !warned {
				slog.Warn("cannot measure the memory in use", "error", err)
			}
			warned = true
			time.Sleep(longestPause)
		case room < 0:
			g.makeRoom()
		default:
			g.lastKill = kill{}
			g.brake.prepare(now)
			g.rest(now, room, started)
		}
	}
}

// room returns how much more memory may be used before the guard must kill a process.
func (g *guard) room(now reading) int64 {
	if usual := now.free() - reserve(now.limit); usual >= 0 || g.eased == nil {
		g.eased = nil
		return usual
	}
	return now.free() - *g.eased
}

// rest sleeps until the next reading is due, or until a command starts.
func (g *guard) rest(now reading, room int64, started <-chan struct{}) {
	if max(now.used-g.steadyUsage, g.steadyUsage-now.used) > 4*bytesize.MiB {
		g.steadyUsage, g.steadySince = now.used, time.Now()
	}
	// Poll half as often on gVisor while the usage is steady. A wakeup costs several times as much there as on Linux,
	// and programs allocate more slowly.
	if proctree.OnGVisor() && time.Since(g.steadySince) > steadyTime {
		room *= 2
	}
	select {
	case <-time.After(pauseFor(room)):
	case <-started:
	}
}

func pauseFor(room int64) time.Duration {
	return max(time.Duration(min(float64(room)/fastestGrowth, longestPause.Seconds())*float64(time.Second)), shortestPause)
}

// makeRoom pauses the large processes and kills the largest. It works inside the gate, so that its thaw cannot undo a
// freeze for a save. Skipping the work while the gate is closed is safe, because a frozen sandbox allocates nothing.
func (g *guard) makeRoom() {
	g.gate.DoIfOpen(func() {
		var freezer proctree.Freezer
		defer freezer.Thaw()
		g.brake.apply(&freezer)
		g.killLargest()
	})
	time.Sleep(shortestPause)
}

func (g *guard) killLargest() {
	tree, _ := proctree.Descendants()
	if len(tree) == 0 {
		return
	}
	victim := slices.MaxFunc(tree, func(a, b proctree.Process) int { return cmp.Compare(a.Resident, b.Resident) })
	// Measure again, because the process that used the memory may have exited meanwhile.
	before, err := g.read()
	if err != nil || g.room(before) >= 0 || g.lastKill.explains(before, victim.Resident) {
		return
	}
	// Keep the larger size, because a victim that is slow to die is picked again and may have shrunk by then.
	g.lastKill = kill{time.Now(), max(victim.Resident, g.lastKill.resident), before.inFiles}
	g.processes.Kill(victim, tree, process.Cause{Reason: guestwire.ReasonOutOfMemory, Message: describe(victim, before)})
	g.ease(g.awaitRelease(victim, before))
}

// awaitRelease waits for the victim's memory to be freed, so that a second process is not killed needlessly. It stops
// waiting if the usage keeps growing.
func (g *guard) awaitRelease(victim proctree.Process, before reading) (now reading) {
	began, lastChange, lowest := time.Now(), time.Now(), before.used
	for time.Since(began) < dyingTime && time.Since(lastChange) < releaseTime {
		time.Sleep(shortestPause)
		now, _ = g.read()
		if g.room(now) >= 0 || now.free() < before.free()/2 {
			break
		}
		if now.used < lowest || !victim.Ended() {
			lastChange, lowest = time.Now(), min(lowest, now.used)
		}
	}
	return now
}

// ease lowers the reserve to half of the free memory, if a kill did not make room and files in memory are the likely
// cause.
func (g *guard) ease(now reading) {
	if g.room(now) < 0 && now.inFiles > reserve(now.limit) {
		g.eased = new(max(now.free()/2, 0))
	}
}

func describe(victim proctree.Process, at reading) string {
	message := fmt.Sprintf("The sandbox ran out of memory (limit %s), so its largest process, %q, was killed at %s. ",
		bytesize.Format(at.limit), victim.Name, bytesize.Format(victim.Resident))
	if at.inFiles > reserve(at.limit) {
		message += fmt.Sprintf("Shared memory and files in memory, as in /dev/shm, take %s. ", bytesize.Format(at.inFiles))
	}
	return message + fix
}
