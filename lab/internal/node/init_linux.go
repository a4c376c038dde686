// Package node is the inside of a lab: a Kubernetes control plane and one node, as plain processes
// in private namespaces. When their PID 1 ends, the kernel ends every process and mount with it.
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

// Command prepares the node's PID 1. The node serves its API on listener, which stays in the host's network.
func (c Config) Command(listener *os.File) (*exec.Cmd, error) {
	encoded, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	cmd := reexec(initName, string(encoded), listener)
	cmd.Env, cmd.Dir = c.Env(), "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	return cmd, nil
}

func reexec(name, config string, listener *os.File) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: []string{name, config}, ExtraFiles: []*os.File{listener}}
}

// TakeOver runs the node, and never returns, if Command started this process.
func TakeOver() {
	stage := map[string]func(Config, *os.File) error{initName: runInit, bootName: boot}[os.Args[0]]
	if stage == nil || len(os.Args) != 2 {
		return
	}
	var c Config
	err := json.Unmarshal([]byte(os.Args[1]), &c)
	if err == nil {
		err = stage(c, os.NewFile(3, "API listener"))
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// runInit only reaps: waiting for any child would steal the exit statuses that boot waits for.
func runInit(c Config, listener *os.File) error {
	if err := cgroup.Join(os.Getpid(), c.Cgroups...); err != nil {
		return err
	}
	child := reexec(bootName, os.Args[1], listener)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWCGROUP}
	if err := child.Start(); err != nil {
		return err
	}
	for {
		pid, err := syscall.Wait4(-1, nil, 0, nil)
		if pid == child.Process.Pid {
			return errors.New("the node has stopped")
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
