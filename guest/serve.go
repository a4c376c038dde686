package guest

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/server"
	"github.com/paddock-sandbox/paddock/guest/internal/workspace"
	"github.com/paddock-sandbox/paddock/internal/fence"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

type serveOptions struct {
	root    string
	bind    string
	port    int
	fence   fence.Check
	command []string
}

func parseServeFlags(args []string) (serveOptions, error) {
	var opts serveOptions
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&opts.root, "root", "", "work folder")
	flags.StringVar(&opts.bind, "bind", "", "address to listen on (default: all)")
	flags.IntVar(&opts.port, "port", guestwire.Port, "port to listen on")
	egressFlag(flags, &opts.fence)
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if opts.root == "" {
		return opts, errors.New("--root is required")
	}
	opts.command = flags.Args()
	return opts, nil
}

// serve returns the guest's exit code, and an error if the fault is its own.
func serve(opts serveOptions) (int, error) {
	files, err := workspace.Open(opts.root)
	if err != nil {
		return exitFailure, fmt.Errorf("%w; mount a writable volume at %s", err, opts.root)
	}
	defer files.Close()

	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	processes := process.NewSupervisor()
	defer processes.KillCommands()

	// Nothing above runs user code or answers the startup probe.
	if opts.fence.Egress.IsValid() {
		if code := awaitFence(opts.fence); code != 0 {
			return code, nil
		}
	}

	listener, err := net.Listen("tcp", net.JoinHostPort(opts.bind, strconv.Itoa(opts.port)))
	if err != nil {
		return exitFailure, err
	}
	listener = noticeRestores(listener, specEnviron, opts.fence)
	slog.Info("listening", "address", listener.Addr().String(), "root", files.Dir())

	var child *process.Child
	if len(opts.command) > 0 {
		if child, err = processes.StartMain(opts.command); err != nil {
			return process.StartFailure(err).Code, err
		}
	}

	// Commands and transfers take as long as they take, so only headers have a deadline.
	httpServer := &http.Server{Handler: server.New(processes, files), ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	return waitForEnd(child, signals, failed)
}

// waitForEnd lives as long as child, passing signals on to it. With no child
// it lives until it is told to stop.
func waitForEnd(child *process.Child, signals <-chan os.Signal, failed <-chan error) (int, error) {
	var exited <-chan guestwire.Exit
	if child != nil {
		exited = child.Exited()
	}
	for {
		select {
		case err := <-failed:
			return exitFailure, err
		case exit := <-exited:
			return exit.Code, nil
		case sig := <-signals:
			if child != nil {
				child.Signal(sig.(syscall.Signal))
			} else if sig == syscall.SIGTERM || sig == syscall.SIGINT {
				return 0, nil
			}
		}
	}
}
