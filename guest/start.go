package guest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	// readyTime is shorter than the startup probe's limit, so that the user sees the ready command's failure and not
	// the probe's.
	readyTime  = 4 * time.Minute
	readyPause = 200 * time.Millisecond
)

// start runs a template's start command as the container's main command. If it exits with 0, as it does after starting
// a daemon, the sandbox keeps running.
func start(user string, command []string) int {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	child, err := startAs(process.NewSupervisor(new(gate.Gate)), user, "", command)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return process.StartFailure(err).Code
	}
	select {
	case <-stop:
		child.Signal(syscall.SIGTERM)
		return (<-child.Exited()).Code
	case exit := <-child.Exited():
		if exit.Code == 0 {
			<-stop
		}
		return exit.Code
	}
}

// awaitReady repeats the template's ready command until it succeeds. A timeout is fatal only in a new sandbox. In a
// used one the user's own files may be the cause, and the user needs the guest to reach them.
func (s *sandbox) awaitReady() error {
	script := os.Getenv(guestwire.EnvReady)
	if script == "" {
		return nil
	}
	limit, mark := readyTime, filepath.Join(cmp.Or(s.opts.stateDir, "/dev/shm"), "was-ready")
	_, err := os.Lstat(mark)
	isNew := err != nil
	if !isNew {
		limit = time.Minute
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(readyPause) {
		exit := s.processes.Run(ctx, process.Command{
			Args: []string{"/bin/sh", "-c", script}, Dir: s.opts.root, User: os.Getenv(guestwire.EnvDefaultUser),
			Stdout: os.Stderr, Stderr: os.Stderr,
		})
		if exit.Code == 0 {
			_ = s.gate.Do(func() error { return os.Mkdir(mark, 0o700) }) // It fails if the mark is there already.
			return nil
		}
	}
	err = fmt.Errorf("the ready command %.200q did not succeed within %v", script, limit)
	if !isNew {
		slog.Warn("serving all the same", "error", err)
		return nil
	}
	return err
}
