package instance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

var errNotRunning = errors.New("the lab is not running; start it with: go run ./lab up")

func (l *Lab) machines() []*Machine { return append([]*Machine{&l.Machine}, l.Nodes...) }

// LiveNodes lists the nodes that are running.
func (l *Lab) LiveNodes() []*Machine {
	return slices.DeleteFunc(slices.Clone(l.Nodes), func(m *Machine) bool { return !m.Running() })
}

// NativeNodes is LiveNodes without the emulated one.
func (l *Lab) NativeNodes() []*Machine {
	return slices.DeleteFunc(l.LiveNodes(), func(m *Machine) bool { return m.Node.Emulated() })
}

// Emulates reports whether the emulated node is running.
func (l *Lab) Emulates() bool { return len(l.NativeNodes()) < len(l.LiveNodes()) }

// Find returns a running lab's control plane or one of its nodes, which may have ended.
func (l *Lab) Find(name string) (*Machine, error) {
	if !l.Running() {
		return nil, errNotRunning
	}
	var names []string
	for _, m := range l.machines() {
		if m.Name() == name {
			return m, nil
		}
		names = append(names, m.Name())
	}
	return nil, fmt.Errorf("the lab has no node %q; it has %s", name, strings.Join(names, ", "))
}

// KillNode ends all of a node's processes at once. The API server is not told.
func (l *Lab) KillNode(ctx context.Context, name string) error {
	m, err := l.Find(name)
	if err != nil {
		return err
	}
	if m == &l.Machine {
		return errors.New("the control plane is not a node; to stop the API server, run: go run ./lab api stop")
	}
	if m.Running() && len(l.LiveNodes()) == 1 {
		return fmt.Errorf("%s is the last node; to end the lab, run: go run ./lab down", name)
	}
	return m.halt(ctx)
}

// OrdinaryNodes counts the nodes other than the emulated one, including any that have ended.
func (l *Lab) OrdinaryNodes() (count int) {
	for _, m := range l.Nodes {
		if !m.Node.Emulated() {
			count++
		}
	}
	return count
}

// StartNodes boots the first count nodes, unless they are running. One that has ended is replaced by an empty one.
func (l *Lab) StartNodes(ctx context.Context, count int, falseGVisor bool) error {
	configs := make([]node.Config, count)
	for i := range configs {
		configs[i] = l.Node
		configs[i].Number, configs[i].FalseGVisor = i+1, falseGVisor
	}
	return l.startNodes(ctx, configs...)
}

// StartEmulated boots the emulated node, unless it is running, and waits until it is Ready. A new node's disk is a copy
// of the directory root.
func (l *Lab) StartEmulated(ctx context.Context, root string) error {
	config := l.Node
	config.Number, config.EmulatedRoot = node.MaxNodes+1, root
	if err := l.startNodes(ctx, config); err != nil {
		return err
	}
	defer run.Long("waiting for the emulated machine")()
	if err := run.Until(ctx, 10*time.Minute, func() error {
		time.Sleep(2 * time.Second) // Poll slowly, to leave the CPU to the emulator.
		return run.Quiet(l.Tool(ctx, "kubectl", "wait", "node/"+config.Name(), "--for=condition=Ready", "--timeout=1m"))
	}); err != nil {
		return fmt.Errorf("%w\nSee %s", err, config.Log("console"))
	}
	return nil
}

func (l *Lab) startNodes(ctx context.Context, configs ...node.Config) error {
	var booting []*Machine
	for _, config := range configs {
		m := &Machine{Node: config}
		if i := slices.IndexFunc(l.Nodes, func(m *Machine) bool { return m.Node.Number == config.Number }); i < 0 {
			l.Nodes = append(l.Nodes, m)
		} else if l.Nodes[i].Running() {
			continue
		} else if err := l.discard(ctx, l.Nodes[i]); err != nil {
			return err
		} else {
			l.Nodes[i] = m
		}
		run.Progress("booting the node %s", m.Name())
		if err := l.launch(m, nil); err != nil {
			return err
		}
		if err := l.link(ctx, m); err != nil {
			return errors.Join(err, m.halt(context.WithoutCancel(ctx)))
		}
		booting = append(booting, m)
	}
	for _, m := range booting {
		if err := m.awaitReady(ctx); err != nil {
			return errors.Join(err, m.halt(context.WithoutCancel(ctx)))
		}
	}
	return nil
}

// discard removes a node's disk, and its Node and pods from the API, as a cloud does with a lost machine.
func (l *Lab) discard(ctx context.Context, m *Machine) error {
	if err := m.halt(ctx); err != nil {
		return err
	}
	for _, objects := range [][]string{
		{"node", m.Name(), "--ignore-not-found"},
		{"pods", "--all-namespaces", "--field-selector=spec.nodeName=" + m.Name(), "--force"},
	} {
		if err := run.Quiet(l.Tool(ctx, "kubectl", append([]string{"delete", "--wait=false"}, objects...)...)); err != nil {
			return err
		}
	}
	return os.RemoveAll(m.Node.Dir())
}

// link connects a node to the control plane with a veth pair. It enters only the control plane's network namespace,
// because the script names the node by its PID on the host.
func (l *Lab) link(ctx context.Context, m *Machine) error {
	// Retry, because the kernel takes a moment to remove the veth pair of a node that has just ended.
	return run.Until(ctx, time.Minute, func() error {
		cmd := exec.CommandContext(ctx, "nsenter", "--target", strconv.Itoa(l.PID), "--net", "--", "ip", "-batch", "-")
		cmd.Env, cmd.Stdin = l.Node.Env(), strings.NewReader(m.Node.LinkScript(m.PID))
		return run.Quiet(cmd)
	})
}
