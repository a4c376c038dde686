// Package instance starts, enters and stops one lab from the host.
package instance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

// Lab is one named lab of one checkout.
type Lab struct {
	Checkout string
	Dir      string // .lab or .lab-<name> in the checkout; it holds the kubeconfig and links to the tools
	record
}

// record is what a later run needs to find a lab and to remove it.
type record struct {
	Machine            // the control plane
	Nodes   []*Machine // including those that have ended
	Cgroups []string   // the parent of each machine's cgroup, in each hierarchy
	Address string     // of the API server, on the host
	NoStore bool       // the release leaves the S3 store unused
}

// Open finds a lab, running or not. The default lab's name is empty.
func Open(checkout, cacheDir, name string) (*Lab, error) {
	dir := ".lab"
	if name != "" {
		if !validName.MatchString(name) {
			return nil, fmt.Errorf("%q can't name a lab: use up to 32 lower-case letters, digits and dashes", name)
		}
		dir += "-" + name
	}
	l := &Lab{Checkout: checkout, Dir: filepath.Join(checkout, dir)}
	// Prefer the state link, which also finds a lab that was started with another cache directory. Otherwise derive the
	// path from the lab's ID, which also finds a lab whose link was deleted.
	state, err := filepath.EvalSymlinks(l.stateLink())
	if err != nil || filepath.Base(state) != l.id() {
		state = filepath.Join(cacheDir, "labs", l.id())
	}
	l.Node.State = state
	return l, l.load()
}

// id returns a name that is unique to this lab on the machine.
func (l *Lab) id() string { return "paddock-lab-" + cache.Key(l.Dir) }

func (l *Lab) stateLink() string  { return filepath.Join(l.Dir, "state") }
func (l *Lab) recordFile() string { return filepath.Join(l.Node.State, "lab.json") }

// BuildDir holds the programs that are built for the lab's images. It is outside the state directory, because Start
// deletes that directory while the programs are being built.
func (l *Lab) BuildDir() string { return l.Node.State + "-build" }

// Kubeconfig returns the path of the administrator's kubeconfig, for use on the host.
func (l *Lab) Kubeconfig() string { return filepath.Join(l.Dir, "kubeconfig") }

// Lock keeps other runs from starting, changing or stopping the lab.
func (l *Lab) Lock() (unlock func(), err error) {
	if unlock, err = cache.Lock(l.Node.State); err != nil {
		return nil, err
	}
	if err := l.load(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// forget resets the record, in memory, to that of a lab that was never started.
func (l *Lab) forget() { l.record = record{Machine: Machine{Node: node.Config{State: l.Node.State}}} }

func (l *Lab) load() error {
	l.forget()
	data, err := os.ReadFile(l.recordFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, &l.record)
}

func (l *Lab) save() error {
	data, err := json.Marshal(l.record)
	if err != nil {
		return err
	}
	if err := os.WriteFile(l.recordFile()+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(l.recordFile()+".new", l.recordFile())
}

// Running reports whether the control plane and at least one node have booted and are still there.
func (l *Lab) Running() bool { return l.Machine.Running() && len(l.LiveNodes()) > 0 }

// Inside prepares a command that runs in a machine's namespaces.
func (l *Lab) Inside(ctx context.Context, m *Machine, command ...string) *exec.Cmd {
	if m.Node.Emulated() {
		m, command = &l.Machine, m.Node.OverSSH(command)
	}
	args := []string{
		"--target", strconv.Itoa(m.PID), "--net", "--mount", "--uts", "--ipc", "--pid", "--wdns=" + l.Checkout, "--",
	}
	cmd := exec.CommandContext(ctx, "nsenter", append(args, command...)...)
	cmd.Env = m.Node.Env()
	return cmd
}

// SetNoStore records whether this and later installs leave the S3 store unused.
func (l *Lab) SetNoStore(noStore bool) error {
	l.NoStore = noStore
	return l.save()
}

// Tool prepares kubectl or helm to run on the host against the lab.
func (l *Lab) Tool(ctx context.Context, tool string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(l.Node.Programs, tool), args...)
	cmd.Dir = l.Checkout
	cmd.Env = []string{"HOME=" + l.Node.State, "KUBECONFIG=" + l.Kubeconfig()}
	return cmd
}
