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
	// fastestGrowth is in bytes a second. The guard looks again before that could use up the room.
	fastestGrowth               = 4 * bytesize.GiB
	shortestPause, longestPause = 2 * time.Millisecond, time.Second
	steadyTime                  = 5 * time.Second
	// dyingTime is the longest that the guard waits for a killed process to give its memory back.
	dyingTime = 2 * time.Second
	// releaseTime allows for gVisor, which frees a process's memory a moment after it has ended.
	releaseTime = 200 * time.Millisecond
	// slowReleaseTime is how long that moment can last on a busy node.
	slowReleaseTime = 10 * time.Second

	fix = "Use less memory, or raise resources.limits.memory in the sandbox's template."
)

// reading is the state of the sandbox's memory. Page cache is not use, since the kernel takes it back.
type reading struct {
	limit, used int64
	// inFiles is the part of used that is in tmpfs or shared memory, which killing a process may not free.
	inFiles int64
}

func (r reading) free() int64 { return r.limit - r.used }

// reserve is what the guard keeps free, for all that is allocated between two readings and while it picks a process.
func reserve(limit int64) int64 {
	return min(limit/4, 32*bytesize.MiB+limit/32, bytesize.GiB)
}

type guard struct {
	processes *process.Supervisor
	gate      *gate.Gate
	brake     brake
	read      func() (reading, error)
	// eased is the smaller reserve that holds while files fill the usual one, so that a command can remove them.
	eased *int64
	// The use has stayed near steadyAt since steadySince, and no command has started.
	steadyAt    int64
	steadySince time.Time
	started     <-chan struct{}
	// lastKill is forgotten as soon as there is room again.
	lastKill kill
}

type kill struct {
	at                time.Time
	resident, inFiles int64
}

// explains reports whether the memory that is still in use is probably the killed process's, so that to kill one of
// this far smaller size would free nothing.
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

// room is how much more may be used.
func (g *guard) room(now reading) int64 {
	if usual := now.free() - reserve(now.limit); usual >= 0 || g.eased == nil {
		g.eased = nil
		return usual
	}
	return now.free() - *g.eased
}

// rest ends early if a command starts.
func (g *guard) rest(now reading, room int64, started <-chan struct{}) {
	if max(now.used-g.steadyAt, g.steadyAt-now.used) > 4*bytesize.MiB {
		g.steadyAt, g.steadySince = now.used, time.Now()
	}
	// Waking costs gVisor several times what it costs Linux, and its programs take memory more slowly.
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

// makeRoom works inside the gate, so that its thaw cannot undo a freeze for a save. A frozen sandbox does not grow.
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
	// It may have been a process that has since ended which used the memory.
	before, err := g.read()
	if err != nil || g.room(before) >= 0 || g.lastKill.explains(before, victim.Resident) {
		return
	}
	// A victim that is slow to die is picked again, when it may have shrunk already.
	g.lastKill = kill{time.Now(), max(victim.Resident, g.lastKill.resident), before.inFiles}
	g.processes.Kill(victim, tree, process.Cause{Reason: guestwire.ReasonOutOfMemory, Message: describe(victim, before)})
	g.ease(g.awaitRelease(victim, before))
}

// awaitRelease keeps a second process from dying for memory that the first has yet to give back.
// It stops waiting if something else goes on growing.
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
