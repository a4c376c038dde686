package kernels

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

var (
	//go:embed bridge.py
	bridgeSource string
	//go:embed formats.py
	formatsSource string
)

const (
	// loadBridge is a Python one-liner that reads bridge.py from stdin, so that no file is needed and ps shows a short
	// command line. It first removes the current folder from sys.path, where a user's json.py or random.py would shadow
	// the standard module.
	loadBridge = `import sys; sys.path = [p for p in sys.path if p]; import json; exec(json.loads(sys.stdin.readline()))`
	// exitNoKernel is the bridge's exit code when the image has no kernel for the language. It must match NO_KERNEL in
	// bridge.py.
	exitNoKernel = 69
	startTimeout = 2 * time.Minute
	maxLogBytes  = 2048
)

// kernel is a Jupyter kernel and the bridge that drives it. The two share a process group.
type kernel struct {
	// startVariables are the sandbox's variables at the time when the kernel was started.
	startVariables map[string]string
	// used is set before the kernel's first cell. The Service's mu guards it.
	used bool

	pid     atomic.Int64
	signals chan syscall.Signal
	// kill kills the process group. Its argument becomes the reason in ending.
	kill context.CancelCauseFunc
	// guardKill is the cause of the latest kill of one of the kernel's processes by the memory or disk guard. It is
	// cleared once a caller has been told.
	guardKill atomic.Pointer[process.Cause]

	// started is closed once the kernel is ready to run a cell, or startErr is set.
	started  chan struct{}
	startErr error
	// turn is a lock that a cell holds while it uses input and output.
	turn   chan struct{}
	input  *os.File
	output *bufio.Reader

	// ended is closed once the kernel's processes are gone. exit and ending do not change after that.
	ended chan struct{}
	exit  guestwire.Exit
	// ending tells the user why the kernel ended, in whole sentences.
	ending string
}

// startKernel starts a kernel in the background. Wait on its started channel before using it.
func startKernel(supervisor *process.Supervisor, of Context, sandboxVariables map[string]string) (*kernel, error) {
	childEnd, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, stdout := io.Pipe()
	ctx, kill := context.WithCancelCause(context.Background())
	k := &kernel{
		startVariables: sandboxVariables, signals: make(chan syscall.Signal), kill: kill, input: input, output: bufio.NewReader(output),
		started: make(chan struct{}), turn: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	log := &tail{}
	// Close the pipe when the kernel is killed. Otherwise writing the bridge's last output would block for ever if the
	// caller is stuck or has disconnected.
	context.AfterFunc(ctx, func() { _ = output.Close() })
	go func() {
		exit := supervisor.Run(ctx, process.Command{
			Args: []string{"python3", "-c", loadBridge}, Env: variables.Environ(sandboxVariables), Dir: of.Dir,
			Stdin: childEnd, Stdout: stdout, Stderr: log, Signals: k.signals,
			Started: func(pid int) { k.pid.Store(int64(pid)) },
			// Kill the whole group when the bridge exits, or the kernel would keep running without it.
			Exited: func() { _ = syscall.Kill(-int(k.pid.Load()), syscall.SIGKILL) },
			Killed: func(cause process.Cause) { k.guardKill.Store(&cause) },
		})
		k.end(exit, context.Cause(ctx))
		kill(nil)
	}()
	go func() {
		defer close(k.started)
		if !k.handshake(of.Language) {
			k.startErr = k.startFailure(of.Language, log)
		}
	}()
	return k, nil
}

// handshake reports whether the kernel is ready. If not, it has ended.
func (k *kernel) handshake(language string) bool {
	slow := time.AfterFunc(startTimeout, func() { k.kill(fmt.Errorf("it gave no answer in %v", startTimeout)) })
	defer slow.Stop()
	// If the bridge is gone, the read fails too.
	_ = errors.Join(k.send(bridgeSource), k.send([]string{language, formatsSource}))
	for {
		// An image's sitecustomize may print lines of its own.
		line, err := k.output.ReadSlice('\n')
		if string(line) == "ready\n" {
			return true
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			<-k.ended
			return false
		}
	}
}

func (k *kernel) send(message any) error { return json.NewEncoder(k.input).Encode(message) }

func (k *kernel) startFailure(language string, log *tail) error {
	const fix = "Use the template code-interpreter, or add Python 3, ipykernel and a Jupyter kernel for the language to the image"
	logged := strings.TrimSpace(strings.ToValidUTF8(string(log.text), ""))
	switch {
	case k.exit.Code == exitNoKernel, k.exit.Code == guestwire.CodeNotFound && k.exit.Error != "":
		return fmt.Errorf("%w for %s: %s. %s", ErrNoKernel, language, cmp.Or(k.exit.Error, logged), fix)
	case k.exit.Error != "":
		return fmt.Errorf("the %s kernel did not start: %s", language, k.exit.Error)
	default:
		return fmt.Errorf("the %s kernel did not start. %s", language, strings.TrimSpace(k.ending+"\n"+logged))
	}
}

// end records how the kernel ended. reason is the error that was passed to kill, if any.
func (k *kernel) end(exit guestwire.Exit, reason error) {
	if cause := k.guardKill.Swap(nil); cause != nil && exit.Code == guestwire.CodeKilled && reason == nil {
		exit.Reason, exit.Message = cause.Reason, cause.Message
	}
	switch {
	case reason != nil:
		k.ending = fmt.Sprintf("The kernel was stopped because %v.", reason)
	case exit.Message != "":
		k.ending = exit.Message
	case exit.Code > 128:
		k.ending = fmt.Sprintf("The kernel ended on signal %d (%v).", exit.Code-128, syscall.Signal(exit.Code-128))
	default:
		k.ending = fmt.Sprintf("The kernel exited with code %d.", exit.Code)
	}
	k.exit = exit
	_ = k.input.Close()
	close(k.ended)
}

func (k *kernel) hasEnded() bool {
	select {
	case <-k.ended:
		return true
	default:
		return false
	}
}

// stop returns once the kernel has ended, so that its memory is free for the next.
func (k *kernel) stop(reason string) {
	k.kill(errors.New(reason))
	<-k.ended
}

// tail keeps the end of what a kernel logs, to explain a start that fails.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p[max(len(p)-maxLogBytes, 0):]...)
	t.text = t.text[max(len(t.text)-maxLogBytes, 0):]
	return len(p), nil
}
