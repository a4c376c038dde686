// Package process starts, watches and reaps the processes in a sandbox.
//
// It avoids os/exec, whose Wait would race the reaping that PID 1 must do:
// here one loop waits for every child and hands out the exit codes.
package process

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Supervisor owns every child of this process. There must be only one.
type Supervisor struct {
	gate *gate.Gate
	// mu is held from the fork until the child is in children, so that reap finds even a child that exits at once.
	mu       sync.Mutex
	children map[int]*Child
	// populated means that the guest has descendants. started is closed and replaced each time that it starts a child.
	populated bool
	started   chan struct{}

	watchers    []Watcher
	strayKilled func(args []string, exit guestwire.Exit)
}

// Child is a process that the Supervisor started.
type Child struct {
	pid        int
	leadsGroup bool
	exited     chan guestwire.Exit
	// cause and killed are guarded by the Supervisor's mu.
	cause  Cause
	killed func(Cause)
}

// NewSupervisor starts reaping. No process starts while the gate is closed.
func NewSupervisor(gate *gate.Gate) *Supervisor {
	adoptOrphans()
	s := &Supervisor{gate: gate, children: map[int]*Child{}, started: make(chan struct{})}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go func() {
		for range deaths {
			proctree.UnlessHeld(s.reap)
		}
	}()
	return s
}

// StartMain starts the container's own command, with the guest's standard streams, environment and working folder.
// extraEnv adds to that environment or overrides it.
func (s *Supervisor) StartMain(args, extraEnv []string) (*Child, error) {
	return s.StartWith(args, extraEnv, "", &syscall.SysProcAttr{})
}

// StartWith is like StartMain, but also sets process attributes, such as the user, and the working folder unless dir is
// empty.
func (s *Supervisor) StartWith(args, extraEnv []string, dir string, attributes *syscall.SysProcAttr) (*Child, error) {
	env, err := overlayEnv(os.Environ(), extraEnv)
	if err != nil {
		return nil, err
	}
	return s.start(args, &syscall.ProcAttr{Dir: dir, Env: env, Files: []uintptr{0, 1, 2}, Sys: attributes})
}

// KillAll kills every descendant, as the kernel would if the guest were PID 1. Nothing starts after it.
func (s *Supervisor) KillAll() {
	// The lock is never released. That stops reaping, so no caller sees these kills as its command's own exit.
	s.mu.Lock()
	defer proctree.KillAll()
	for _, child := range s.children {
		if child.leadsGroup {
			child.Signal(syscall.SIGKILL)
		}
	}
}

func (s *Supervisor) start(args []string, attr *syscall.ProcAttr) (child *Child, err error) {
	err = s.gate.Do(func() error {
		child, err = s.fork(args, attr)
		return err
	})
	return child, err
}

func (s *Supervisor) fork(args []string, attr *syscall.ProcAttr) (*Child, error) {
	path, err := findProgram(args[0], attr.Dir, attr.Env)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	pid, err := syscall.ForkExec(path, args, attr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", args[0], err)
	}
	child := &Child{pid: pid, leadsGroup: attr.Sys.Setsid || attr.Sys.Setpgid, exited: make(chan guestwire.Exit, 1)}
	s.children[pid] = child
	close(s.started)
	s.populated, s.started = true, make(chan struct{})
	return child, nil
}

// reap collects every dead child, since one SIGCHLD can stand for many.
func (s *Supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			// Orphans become our children, so with no child there is no descendant.
			s.populated = s.populated && !errors.Is(err, syscall.ECHILD)
			return
		}
		if child, ours := s.children[pid]; ours {
			delete(s.children, pid)
			exit := exitOf(status)
			exit.Reason, exit.Message = child.cause.Reason, child.cause.Message
			child.exited <- exit
		}
	}
}

func exitOf(status syscall.WaitStatus) guestwire.Exit {
	if status.Signaled() {
		return guestwire.Exit{Code: 128 + int(status.Signal()), Signal: int(status.Signal())}
	}
	return guestwire.Exit{Code: status.ExitStatus()}
}

// Exited returns a channel that receives the child's exit status once.
func (c *Child) Exited() <-chan guestwire.Exit {
	return c.exited
}

// Signal signals the child, and its process group if it has its own.
func (c *Child) Signal(sig syscall.Signal) {
	target := c.pid
	if c.leadsGroup {
		target = -c.pid
	}
	_ = syscall.Kill(target, sig) // This fails only if the process is gone, or has changed its user.
}
