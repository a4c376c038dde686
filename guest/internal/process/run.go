package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Command is one program to run for a caller.
type Command struct {
	Args    []string
	Env     []string // NAME=value entries that override the guest's environment
	Dir     string   // absolute
	User    string   // a name or number, or "" for the guest's own
	Timeout time.Duration
	// Stdin is closed once the command has its own copy. Nil means /dev/null.
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// KeepPath makes a login shell keep its PATH, whatever its profiles do.
	KeepPath bool
	// Started, if set, is called once the process exists. Exited, if set, is called when it has exited, before the last
	// of its output is written.
	Started func(pid int)
	Exited  func()
	// Killed, if set, is called as soon as the memory or disk guard kills one of the command's processes. The cause is
	// then left out of the exit status. It must not block.
	Killed func(Cause)
	// Signals received on this channel are sent to the command's process group.
	Signals <-chan syscall.Signal
}

// Run runs cmd in a process group of its own and returns when its first process
// exits, leaving any background children running. If the timeout passes or ctx
// ends before that, the whole group is killed.
func (s *Supervisor) Run(ctx context.Context, cmd Command) guestwire.Exit {
	if cmd.Stdin == nil {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return StartFailure(err)
		}
		cmd.Stdin = null
	}
	defer cmd.Stdin.Close()
	stdout, err := newOutput(cmd.Stdout)
	if err != nil {
		return StartFailure(err)
	}
	defer stdout.finish()
	stderr, err := newOutput(cmd.Stderr)
	if err != nil {
		return StartFailure(err)
	}
	defer stderr.finish()

	return s.explain(func() guestwire.Exit {
		child, err := s.startCommand(cmd, cmd.Stdin, stdout.childEnd, stderr.childEnd, false)
		_ = cmd.Stdin.Close()
		if err != nil {
			return StartFailure(err)
		}
		return s.await(ctx, child, cmd)
	})
}

func (s *Supervisor) startCommand(cmd Command, stdin, stdout, stderr *os.File, inTerminal bool) (*Child, error) {
	if len(cmd.Args) == 0 {
		return nil, errors.New("the command is empty")
	}
	// Check the folder first, because ForkExec gives the same error for a missing folder as for a missing program.
	if info, err := os.Stat(cmd.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("cannot run in %s: no such folder", cmd.Dir)
	}
	user, err := OtherUser(cmd.User)
	if err != nil {
		return nil, err
	}
	var credential *syscall.Credential
	var login []string
	if user != nil {
		credential, login = &user.Credential, []string{"HOME=" + user.Home, "USER=" + user.Name, "LOGNAME=" + user.Name}
	}
	env, err := overlayEnv(os.Environ(), slices.Concat(login, []string{"PWD=" + cmd.Dir}, cmd.Env))
	if err != nil {
		return nil, err
	}
	if cmd.KeepPath {
		cmd.Args, env = keepPath(cmd.Args, env)
	}
	attr := &syscall.ProcAttr{
		Dir: cmd.Dir, Env: env, Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()}, Sys: ownGroup(inTerminal),
	}
	if attr.Sys.Credential = credential; credential != nil {
		// Give the streams to the user. Programs reopen them by name, such as /dev/stdout or /dev/tty, and only their
		// owner may do that.
		for _, stream := range []*os.File{stdin, stdout, stderr} {
			if stream.Name() != os.DevNull {
				// This fails without CAP_CHOWN, but the descriptors that are already open still work.
				_ = stream.Chown(int(credential.Uid), -1)
			}
		}
	}
	args, script, err := spillScript(cmd.Args)
	if err != nil {
		return nil, err
	}
	if script != nil {
		defer script.Close()
		attr.Files = append(attr.Files, script.Fd())
	}
	return s.start(args, attr)
}

// ownGroup puts a command in its own process group, and normally in its own session. A new session makes the group
// orphaned, and gVisor may send SIGHUP to an orphaned group when it is frozen. So on gVisor a command without a
// terminal stays in the guest's session, unless it would then share the guest's terminal.
func ownGroup(inTerminal bool) *syscall.SysProcAttr {
	if !inTerminal && proctree.OnGVisor() && !hasTerminal() {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	return &syscall.SysProcAttr{Setsid: true, Setctty: inTerminal}
}

var hasTerminal = sync.OnceValue(func() bool {
	terminal, err := os.Open("/dev/tty")
	return err == nil && terminal.Close() == nil
})

func (s *Supervisor) await(ctx context.Context, child *Child, cmd Command) guestwire.Exit {
	s.mu.Lock()
	child.killed = cmd.Killed
	s.mu.Unlock()
	if cmd.Started != nil {
		cmd.Started(child.pid)
	}
	if cmd.Exited != nil {
		defer cmd.Exited()
	}
	var expired <-chan time.Time
	if cmd.Timeout > 0 {
		expired = time.After(cmd.Timeout)
	}
	for {
		select {
		case exit := <-child.exited:
			return exit
		case sig := <-cmd.Signals:
			// Send signals only while the gate is open, because SIGCONT would undo a freeze.
			_ = s.gate.Do(func() error { child.Signal(sig); return nil })
		case <-ctx.Done():
			child.Signal(syscall.SIGKILL)
			return <-child.exited
		case <-expired:
			child.Signal(syscall.SIGKILL)
			exit := <-child.exited
			exit.Code, exit.TimedOut = guestwire.CodeTimedOut, true
			return exit
		}
	}
}
