// Package cgroup gives a lab a cgroup subtree of its own, on cgroup v1 and v2 hosts.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Root is where the hierarchies are mounted, on the host and in the node.
const Root = "/sys/fs/cgroup"

// Unified reports whether the host has only cgroup v2.
func Unified() bool { return exists(filepath.Join(Root, "cgroup.controllers")) }

// HasV2 reports whether the host has mounted cgroup v2, alone or beside v1.
func HasV2() bool { return Unified() || exists(filepath.Join(Hierarchy{}.Dir(), "cgroup.procs")) }

// Hierarchy is one line of /proc/self/cgroup.
type Hierarchy struct {
	Controllers string // such as "cpu,cpuacct" or "name=systemd"; empty for cgroup v2
	path        string
}

// Dir is where the hierarchy is mounted on a cgroup v1 host.
func (h Hierarchy) Dir() string {
	if h.Controllers == "" {
		return filepath.Join(Root, "unified")
	}
	return filepath.Join(Root, strings.TrimPrefix(h.Controllers, "name="))
}

// Mounted lists this process's hierarchies that a cgroup v1 host has mounted.
func Mounted() ([]Hierarchy, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	unmounted := func(h Hierarchy) bool { return !exists(filepath.Join(h.Dir(), "cgroup.procs")) }
	return slices.DeleteFunc(parse(string(text)), unmounted), err
}

func parse(text string) []Hierarchy {
	var all []Hierarchy
	for line := range strings.SplitSeq(text, "\n") {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			all = append(all, Hierarchy{Controllers: fields[1], path: fields[2]})
		}
	}
	return all
}

// Plan returns the directories for a new cgroup, one in each hierarchy, without creating them. On v1 they are below the
// caller's cgroup, so that its limits still apply. On v2 a cgroup that has processes can't delegate controllers to a
// child, so the new cgroup is directly below the root.
func Plan(name string) ([]string, error) {
	if Unified() {
		return []string{filepath.Join(Root, name)}, nil
	}
	hierarchies, err := Mounted()
	var dirs []string
	for _, h := range hierarchies {
		dirs = append(dirs, filepath.Join(h.Dir(), h.path, name))
	}
	return dirs, err
}

// Below returns the directories of the named child of the cgroup in dirs.
func Below(dirs []string, name string) []string {
	var children []string
	for _, dir := range dirs {
		children = append(children, filepath.Join(dir, name))
	}
	return children
}

// Create makes the planned directories.
func Create(dirs []string) error {
	for _, dir := range dirs {
		if Unified() {
			if err := Delegate(filepath.Dir(dir)); err != nil {
				return err
			}
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := errors.Join(inheritCPUs(dir), Favour(dir)); err != nil {
			return err
		}
	}
	return nil
}

// Favour gives a cgroup four times the default CPU weight, so that a build on the same machine does not make the lab's
// leases and probes time out.
func Favour(dir string) error {
	for file, weight := range map[string]string{"cpu.shares": "4096", "cpu.weight": "400"} {
		if path := filepath.Join(dir, file); exists(path) {
			return os.WriteFile(path, []byte(weight), 0)
		}
	}
	return nil
}

// inheritCPUs copies the parent's CPUs and memory nodes to a v1 cpuset, which accepts no process until they are set.
func inheritCPUs(dir string) error {
	if Unified() || !exists(filepath.Join(dir, "cpuset.cpus")) {
		return nil
	}
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file), value, 0); err != nil {
			return err
		}
	}
	return nil
}

// Delegate enables, for the children of a v2 cgroup, the controllers that the kubelet uses.
func Delegate(dir string) error {
	available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	for _, controller := range strings.Fields(string(available)) {
		if !slices.Contains([]string{"cpu", "cpuset", "hugetlb", "io", "memory", "pids"}, controller) {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+controller), 0); err != nil {
			return fmt.Errorf("enable the %s controller: %w (in a container, first move its processes to a child cgroup)", controller, err)
		}
	}
	return nil
}

// Join moves a process into the cgroups.
func Join(pid int, dirs ...string) error {
	for _, dir := range dirs {
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), fmt.Append(nil, pid), 0); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the cgroups and all below them. It fails while any of them holds a process.
func Remove(dirs ...string) error {
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		for _, entry := range entries {
			if !entry.IsDir() {
				continue
			}
			if err := Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
		if err := os.Remove(dir); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
