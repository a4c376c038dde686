// Package node runs inside a lab. It starts the Kubernetes control plane and each node as plain processes in their own
// Linux namespaces. When the PID 1 of one of them exits, the kernel ends its other processes and drops its mounts.
package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/paddock-sandbox/paddock/lab/internal/cgroup"
)

// The lab's program re-executes itself under these names.
const (
	initName = "paddock-lab-init"
	bootName = "paddock-lab-node"
)

// apiSocketFD is the file descriptor on which the control plane inherits the socket that was given to Command.
const apiSocketFD = 3

// Command returns the command that starts a machine's PID 1 in new namespaces. The control plane serves its API on
// apiSocket, which stays in the host's network namespace. For a node, apiSocket is nil.
func (c Config) Command(apiSocket *os.File) (*exec.Cmd, error) {
	encoded, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	cmd := reexec(initName, string(encoded), apiSocket)
	cmd.Env, cmd.Dir = c.Env(), "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	return cmd, nil
}

func reexec(name, config string, apiSocket *os.File) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: []string{name, config}, ExtraFiles: []*os.File{apiSocket}}
}

// TakeOver runs the node, and never returns, if Command started this process.
func TakeOver() {
	stage := map[string]func(Config) error{initName: runInit, bootName: boot}[os.Args[0]]
	if stage == nil || len(os.Args) != 2 {
		return
	}
	var c Config
	err := json.Unmarshal([]byte(os.Args[1]), &c)
	if err == nil {
		err = stage(c)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// runInit is PID 1: it starts boot as a child process, and then only reaps orphans. boot needs its own process, because
// waiting for any child here would consume the exit statuses that boot waits for.
func runInit(c Config) error {
	if err := cgroup.Join(os.Getpid(), c.Cgroups...); err != nil {
		return err
	}
	var apiSocket *os.File
	if c.isControlPlane() {
		apiSocket = os.NewFile(apiSocketFD, "API socket")
	}
	child := reexec(bootName, os.Args[1], apiSocket)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWCGROUP}
	if err := child.Start(); err != nil {
		return err
	}
	for {
		pid, err := syscall.Wait4(-1, nil, 0, nil)
		if pid == child.Process.Pid {
			return fmt.Errorf("%s has stopped", c.Name())
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
