package instance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/cgroup"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Machine is one set of namespaces: a node, or the control plane.
type Machine struct {
	Node    node.Config
	PID     int    // of its PID 1
	Started string // when that process began, since PIDs are reused
}

// Name is the name of the Node object, or control-plane.
func (m *Machine) Name() string { return m.Node.Name() }

// Running reports whether the machine has booted and is still there.
func (m *Machine) Running() bool {
	_, err := os.Stat(m.Node.ReadyFile())
	return err == nil && m.alive()
}

func (m *Machine) alive() bool { return m.Started != "" && startTime(m.PID) == m.Started }

// startTime is when a process began, or empty if it has ended.
func startTime(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	const state, started = 0, 19
	if len(fields) <= started || fields[state] == "Z" {
		return ""
	}
	return fields[started]
}

func (m *Machine) bootLog() string { return m.Node.Log("boot") }

func (m *Machine) start(apiSocket *os.File) error {
	log, err := os.Create(m.bootLog())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, err := m.Node.Command(apiSocket)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("create the namespaces of %s: %w", m.Name(), err)
	}
	m.PID, m.Started = cmd.Process.Pid, startTime(cmd.Process.Pid)
	return nil
}

func (m *Machine) awaitReady(ctx context.Context) error {
	err := run.Until(ctx, 10*time.Minute, func() error {
		if m.alive() && !m.Running() {
			return fmt.Errorf("%s is still booting", m.Name())
		}
		return nil
	})
	if err != nil || m.Running() {
		return err
	}
	log, _ := os.ReadFile(m.bootLog())
	return fmt.Errorf("%s did not boot:\n%s", m.Name(), log)
}

// halt kills the machine's PID 1, which makes the kernel end its other processes and drop its mounts. It then removes
// the machine's cgroups. Only an empty cgroup can be removed, so success shows that nothing is left running.
func (m *Machine) halt(ctx context.Context) error {
	if m.alive() {
		if err := syscall.Kill(m.PID, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("stop %s (process %d): %w", m.Name(), m.PID, err)
		}
	}
	return run.Until(ctx, 3*time.Minute, func() error {
		if m.alive() {
			return fmt.Errorf("%s (process %d) is still running", m.Name(), m.PID)
		}
		return cgroup.Remove(m.Node.Cgroups...)
	})
}
