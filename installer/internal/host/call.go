//go:build linux

// Package host does the installer's work on the node itself, outside its pod.
//
// No pod can be restarted while containerd is down. So a step that may stop containerd runs as a transient systemd
// unit, which can still roll the change back if the installer's pod dies.
package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/paddock-sandbox/paddock/installer/internal/containerd"
	"github.com/paddock-sandbox/paddock/installer/internal/journal"
)

// Command is the argument that makes the installer's program run one step on the node.
const Command = "on-host"

// Step is something to do on the node.
type Step string

const (
	// Inspect reports the node's State and changes nothing.
	Inspect Step = "inspect"
	// Install leaves the journal open, so that Undo can roll the change back if the test pod does not start.
	Install Step = "install"
	Remove  Step = "remove"
	Undo    Step = "undo"
)

// Request asks for one step.
type Request struct {
	Step     Step
	Settings containerd.Settings
	// Version is the gVisor version that new sandboxes should use.
	Version    string
	RunscFlags map[string]string
}

// State is what Inspect finds.
type State struct {
	// Configured is true if containerd's files contain additions by the installer. Current is true if Install would
	// change nothing.
	Configured, Current bool
	// InForce is true if those additions define the runtime for containerd. If another tool has regenerated the config,
	// only some of them may be left.
	InForce bool
	// Obstacle, if not empty, is why gVisor cannot be installed.
	Obstacle string
}

type answer struct {
	State State
	Error string
}

// Program returns the path on the node to which the pod copies its own binary, for Call to run.
func Program(stateDir string) string { return filepath.Join(stateDir, "bin", "paddock-installer") }

// Journal returns the journal that records the change in progress.
func Journal(stateDir string) journal.Journal {
	return journal.Journal(filepath.Join(stateDir, "installer-journal.json"))
}

// Call runs a step on the node. The pod must be privileged and share the node's PID namespace.
func Call(ctx context.Context, request Request) (State, error) {
	text, err := json.Marshal(request)
	if err != nil {
		return State{}, err
	}
	args := []string{Program(request.Settings.StateDir), Command}
	if request.Step != Inspect {
		// The unit has a fixed name, so systemd refuses to run two steps at once.
		args = append([]string{"systemd-run", "--unit=paddock-installer", "--collect", "--wait", "--pipe", "--quiet"}, args...)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/usr/bin/env", args...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Chroot: "/proc/1/root"}
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	// Pass the request on stdin, because systemd would expand dollar signs in an argument.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(text), &stdout, &stderr
	var a answer
	if err := errors.Join(cmd.Run(), json.Unmarshal(stdout.Bytes(), &a)); err != nil {
		return State{}, fmt.Errorf("run the installer on the node, which needs systemd and a node.stateDir that allows programs: %w: %.300s", err, &stderr)
	}
	if a.Error != "" {
		return State{}, errors.New(a.Error)
	}
	return a.State, nil
}

// Serve runs on the node and handles the request from Call. It writes nothing until the step is done, because the pod
// that reads its output may have died, and a write to the closed pipe could end the step halfway.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var request Request
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return err
	}
	state, err := request.take(context.WithoutCancel(ctx))
	a := answer{State: state}
	if err != nil {
		a.Error = err.Error()
	}
	return json.NewEncoder(out).Encode(a)
}
