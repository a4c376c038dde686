package process

import (
	"cmp"
	"log/slog"
	"syscall"

	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Cause says why the guest kills a process, in the terms of guestwire.Exit.
type Cause struct{ Reason, Message string }

// Watcher is called before each command starts. The function that it returns is called when the command ends, and may
// supply a cause of death other than a kill by the guest.
type Watcher func() func(guestwire.Exit) Cause

// Watch adds a Watcher. It must be called before any command runs.
func (s *Supervisor) Watch(watcher Watcher) { s.watchers = append(s.watchers, watcher) }

// OnStrayKilled sets the callback for a killed process that belongs to no running command, so that no caller would hear of
// it. It must be called before any command runs.
func (s *Supervisor) OnStrayKilled(tell func(args []string, exit guestwire.Exit)) {
	s.strayKilled = tell
}

// Kill kills victim, which must be in tree. The command that started it reports cause in its exit status, whenever and
// however that command ends.
func (s *Supervisor) Kill(victim proctree.Process, tree []proctree.Process, cause Cause) {
	var args []string
	if !s.blame(victim, tree, cause) {
		args = victim.Args()
	}
	if err := victim.Signal(syscall.SIGKILL); err != nil {
		slog.Error("cannot kill a process", "process", victim.Name, "reason", cause.Reason, "error", err)
		return
	}
	slog.Warn(cause.Message, "reason", cause.Reason)
	if args != nil && s.strayKilled != nil {
		s.strayKilled(args, guestwire.Exit{
			Code: guestwire.CodeKilled, Signal: int(syscall.SIGKILL), Reason: cause.Reason, Message: cause.Message,
		})
	}
}

// blame records the cause on the running command that the victim belongs to, and reports whether there is one.
func (s *Supervisor) blame(victim proctree.Process, tree []proctree.Process, cause Cause) bool {
	byPID := map[int]proctree.Process{}
	for _, p := range tree {
		byPID[p.PID] = p
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Match by group or session, because an orphan has been reparented but keeps those.
	for p, known := victim, true; known; p, known = byPID[p.Parent] {
		if child := cmp.Or(s.children[p.Group], s.children[p.Session]); child != nil && child.leadsGroup {
			if child.killed != nil {
				child.killed(cause)
			} else if child.cause == (Cause{}) {
				child.cause = cause
			}
			return true
		}
	}
	return false
}

// Running reports whether the guest has a descendant. The channel is closed when another command starts.
func (s *Supervisor) Running() (bool, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.populated, s.started
}

// AwaitProcesses returns once the guest has a descendant, so that a guard costs nothing while it has none.
// The channel is closed when another command starts.
func (s *Supervisor) AwaitProcesses() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.populated {
		started := s.started
		s.mu.Unlock()
		<-started
		s.mu.Lock()
	}
	return s.started
}

// explain calls run, and adds any cause that the watchers report to the exit status.
func (s *Supervisor) explain(run func() guestwire.Exit) guestwire.Exit {
	var ends []func(guestwire.Exit) Cause
	for _, watcher := range s.watchers {
		ends = append(ends, watcher())
	}
	exit := run()
	for _, end := range ends {
		if exit.Reason == "" && exit.Error == "" && !exit.TimedOut {
			cause := end(exit)
			exit.Reason, exit.Message = cause.Reason, cause.Message
		}
	}
	return exit
}
