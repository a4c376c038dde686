//go:build linux

// Package host does the installer's work on the node itself, outside its pod.
//
// While containerd is down, no pod can be restarted. So a step that may take it down runs as a unit of systemd's, and
// goes on to roll back whatever becomes of the pod.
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

// Command is the argument that makes the installer's program take one step.
const Command = "on-host"

// Step is something to do on the node.
type Step string

const (
	// Inspect changes nothing.
	Inspect Step = "inspect"
	// Install leaves the journal open, so that Undo can follow a proof that fails.
	Install Step = "install"
	Remove  Step = "remove"
	Undo    Step = "undo"
)

// Request asks for one step.
type Request struct {
	Step     Step
	Settings containerd.Settings
	// Version is the one of gVisor that new sandboxes should get.
	Version    string
	RunscFlags map[string]string
}

// State is what Inspect finds.
type State struct {
	// Configured means that containerd's files have additions of the installer's, and Current that nothing is left to change.
	Configured, Current bool
	// InForce means that those additions give containerd the runtime. A config that was written anew may have left only a part.
	InForce bool
	// Obstacle, if not empty, is why gVisor cannot be installed.
	Obstacle string
}

type answer struct {
	State State
	Error string
}

// Program is where the pod puts its own program for Call to run.
func Program(stateDir string) string { return filepath.Join(stateDir, "bin", "paddock-installer") }

// Journal is the record of the change that is under way.
func Journal(stateDir string) journal.Journal {
	return journal.Journal(filepath.Join(stateDir, "installer-journal.json"))
}

// Call has the node take a step. The pod must be privileged, and share the node's processes.
func Call(ctx context.Context, request Request) (State, error) {
	text, err := json.Marshal(request)
	if err != nil {
		return State{}, err
	}
	args := []string{Program(request.Settings.StateDir), Command}
	if request.Step != Inspect {
		// The unit's name keeps two steps from running at once.
		args = append([]string{"systemd-run", "--unit=paddock-installer", "--collect", "--wait", "--pipe", "--quiet"}, args...)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/usr/bin/env", args...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Chroot: "/proc/1/root"}
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	// Not as an argument, in which systemd would expand dollar signs.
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

// Serve is the other end of Call. It writes only when it is done, since the pod that reads may be gone.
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
