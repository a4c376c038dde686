package guest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/diskguard"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/journal"
	"github.com/paddock-sandbox/paddock/guest/internal/kernels"
	"github.com/paddock-sandbox/paddock/guest/internal/marks"
	"github.com/paddock-sandbox/paddock/guest/internal/memguard"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/saveport"
	"github.com/paddock-sandbox/paddock/guest/internal/server"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// sandbox holds the state of `paddock-guest serve`.
type sandbox struct {
	opts      serveOptions
	gate      gate.Gate
	processes *process.Supervisor
	keeper    *saveport.Keeper
	restores  *restoreWatch
	disk      atomic.Pointer[diskguard.Guard]
	kernels   atomic.Pointer[kernels.Service]
	// main is the container's own command, once that has started.
	main *process.Child
	// mainMu is held while the main command starts, so that a signal which arrives just then still reaches it.
	mainMu sync.Mutex
	// mainExited receives the main command's exit code. failed receives any error that must end the guest.
	mainExited chan int
	failed     chan failure

	portServer, saveServer *http.Server
}

// failure is the guest's exit code and its cause. err is nil if the cause has already been printed.
type failure struct {
	code int
	err  error
}

// serve returns the guest's exit code, and an error if the fault is its own.
func serve(opts serveOptions) (int, error) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	s := &sandbox{opts: opts, mainExited: make(chan int, 1), failed: make(chan failure, 4)}
	// Commands and transfers take as long as they take, so only headers have a deadline.
	s.portServer = &http.Server{ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
	s.portServer.Protocols.SetHTTP1(true)
	s.portServer.Protocols.SetUnencryptedHTTP2(true) // For gRPC.
	s.processes = process.NewSupervisor(&s.gate)
	defer s.processes.KillAll()

	if opts.stateDir != "" {
		if err := os.MkdirAll(opts.stateDir, 0o755); err != nil {
			return exitFailure, fmt.Errorf("%w; mount a writable volume at %s", err, opts.stateDir)
		}
	}
	s.keeper = saveport.New(saveport.Options{
		Folders: opts.kept, Marks: marks.Folder(opts.stateDir), AwaitFiles: opts.awaitFiles, Gate: &s.gate, Activity: s.activity,
	})
	s.restores = watchRestores(specEnviron, s.keeper.Stopped(), s.movedIn)
	if len(opts.kept) > 0 {
		if err := s.serveSavePort(); err != nil {
			return exitFailure, err
		}
	}
	go func() { s.failed <- s.servePort() }()
	if len(opts.kept) > 0 {
		return s.awaitStop(signals)
	}
	return s.awaitSignal(signals)
}

func (s *sandbox) listen(port int) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort(s.opts.bind, strconv.Itoa(port)))
}

// serveSavePort does not wait for the fence, because it runs no user code and a pod must be able to stop without one.
func (s *sandbox) serveSavePort() error {
	listener, err := s.listen(s.opts.savePort)
	if err != nil {
		return err
	}
	slog.Info("keeping folders", "address", listener.Addr().String())
	s.saveServer = s.keeper.Server()
	go func() { s.failed <- failure{exitFailure, s.saveServer.ServeTLS(s.restores.adopting(listener), "", "")} }()
	return nil
}

// servePort checks the fence, waits for restored files, starts the main command and serves the API. It returns only on
// failure.
func (s *sandbox) servePort() failure {
	// Nothing before this runs user code or answers the startup probe.
	if s.opts.fence.Egress.IsValid() {
		if code := awaitFence(context.Background(), s.opts.fence); code != 0 {
			return failure{code: code}
		}
	}
	// Restoring the files may recreate the guest's working directory, so enter it again afterwards.
	folder, _ := os.Getwd()
	<-s.keeper.Delivered()
	if s.opts.awaitFiles {
		_ = os.Chdir(folder)
	}

	if err := os.MkdirAll(s.opts.root, 0o755); err != nil {
		return failure{exitFailure, fmt.Errorf("%w; mount a writable volume at %s", err, s.opts.root)}
	}
	listener, err := s.listen(s.opts.port)
	if err != nil {
		return failure{exitFailure, err}
	}
	slog.Info("listening", "address", listener.Addr().String(), "root", s.opts.root)
	history := journal.Open(s.opts.stateDir)
	fileService, err := files.New(s.opts.root, &s.gate, s.startGuards(history), s.opts.memoryLimit)
	if err != nil {
		return failure{exitFailure, err}
	}
	store := variables.Open(s.opts.stateDir, &s.gate)
	interpreter := kernels.Open(kernels.Options{
		Processes: s.processes, History: history, Variables: store, Gate: &s.gate, Dir: fileService.Dir(), StateDir: s.opts.stateDir,
	})
	s.kernels.Store(interpreter)
	if err := s.warmKernel(interpreter); err != nil {
		return failure{exitFailure, err}
	}
	s.portServer.Handler = server.New(server.Parts{
		Commands: commands.NewTable(s.processes, history, store, fileService.Dir()), Files: fileService, Variables: store,
		Kernels: interpreter, Gate: &s.gate, Activity: s.activity, Usage: s.usage,
	})

	if s.keeper.Frozen() != nil {
		// The command starts after the thaw, and the startup probe must be answered before that.
		go s.startMain(store)
	} else if !s.startMain(store) {
		select {} // The failure ends the guest.
	} else if err := s.awaitReady(); err != nil {
		return failure{exitFailure, err}
	}
	s.keeper.Serving()
	return failure{exitFailure, s.gate.Serve(s.portServer, s.restores.settling(listener))}
}

func (s *sandbox) startGuards(history *journal.Journal) *diskguard.Guard {
	s.processes.OnStrayKilled(func(args []string, exit guestwire.Exit) { history.Begin("", "", args).End(exit) })
	if s.opts.memoryLimit > 0 {
		memguard.Start(s.processes, &s.gate, s.opts.memoryLimit)
	}
	disk := diskguard.Start(diskguard.Options{
		Processes: s.processes, Gate: &s.gate,
		Limit: s.opts.diskLimit, Folders: slices.Collect(maps.Values(s.opts.kept)), FolderLimits: s.opts.folderLimits,
	})
	s.disk.Store(disk)
	return disk
}

func (s *sandbox) movedIn() {
	if disk := s.disk.Load(); disk != nil {
		disk.MovedIn()
	}
	s.keeper.MovedIn()
}

func (s *sandbox) startMain(store *variables.Store) bool {
	if len(s.opts.command) == 0 {
		return true
	}
	s.mainMu.Lock()
	child, err := s.processes.StartMain(s.opts.command, variables.Environ(store.FromEgress()))
	s.main = child
	s.mainMu.Unlock()
	if err != nil {
		s.failed <- failure{process.StartFailure(err).Code, err}
		return false
	}
	go func() { s.mainExited <- (<-child.Exited()).Code }()
	return true
}

// mainCommand returns nil if there is no main command, or if it has not been started yet.
func (s *sandbox) mainCommand() *process.Child {
	s.mainMu.Lock()
	defer s.mainMu.Unlock()
	return s.main
}
