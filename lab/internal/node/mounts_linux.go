package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/lab/internal/cgroup"
)

// kubeletSysctls are machine-wide settings that the kubelet overwrites unless they have these values. They are masked
// to protect the host.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// volumesDir is the same directory on every node, so a volume follows its pod as a network disk would.
const volumesDir = "/var/lib/volumes"

type mount struct {
	source, target, fstype, options string
	flags                           uintptr
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := syscall.Mount(m.source, m.target, m.fstype, m.flags, m.options); err != nil {
			return fmt.Errorf("mount %s: %w", m.target, err)
		}
	}
	return nil
}

func (c Config) mountFileSystems() error {
	for _, dir := range []string{c.path(volumesDir), c.path("var/log"), c.shared("volumes")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return mountAll(
		// Make all mounts private, so that nothing propagates to the host. Then make them shared again, within the
		// node, because the kubelet needs that.
		mount{target: "/", flags: syscall.MS_REC | syscall.MS_PRIVATE},
		mount{target: "/", flags: syscall.MS_REC | syscall.MS_SHARED},
		mount{source: "proc", target: "/proc", fstype: "proc"},
		mount{source: "tmpfs", target: "/run", fstype: "tmpfs", options: "mode=755"},
		mount{source: c.path("var/lib"), target: "/var/lib", flags: syscall.MS_BIND},
		mount{source: c.path("var/log"), target: "/var/log", flags: syscall.MS_BIND},
		mount{source: c.shared("volumes"), target: volumesDir, flags: syscall.MS_BIND},
	)
}

// maskSysctls bind-mounts an ordinary file with the given value over each sysctl, so that programs in the node read and
// write that file instead of the host's setting.
func maskSysctls(values map[string]string) error {
	for name, value := range values {
		standIn, setting := filepath.Join("/run/sysctl", name), filepath.Join("/proc/sys", name)
		if err := writeFile(standIn, []byte(value+"\n")); err != nil {
			return err
		}
		if err := mountAll(mount{source: standIn, target: setting, flags: syscall.MS_BIND}); err != nil {
			return err
		}
	}
	return nil
}

// mountSys replaces the host's /sys with one that shows only the node's interfaces and cgroups.
func mountSys() error {
	unified := cgroup.Unified()
	hierarchies, err := cgroup.Mounted()
	if err != nil {
		return err
	}
	if err := mountAll(mount{source: "sysfs", target: "/sys", fstype: "sysfs"}); err != nil {
		return err
	}
	if unified {
		return mountCgroupV2()
	}
	return mountCgroupV1(hierarchies)
}

func mountCgroupV2() error {
	if err := mountAll(mount{source: "cgroup2", target: cgroup.Root, fstype: "cgroup2"}); err != nil {
		return err
	}
	// Move the node's processes to a leaf, because a v2 cgroup can't both hold processes and delegate controllers.
	leaf := filepath.Join(cgroup.Root, "system")
	if err := errors.Join(os.Mkdir(leaf, 0o755), cgroup.Join(1, leaf), cgroup.Join(os.Getpid(), leaf)); err != nil {
		return err
	}
	if err := cgroup.Delegate(cgroup.Root); err != nil {
		return err
	}
	// Raise the leaf's CPU weight, so that pods do not starve the node's own processes. v1 does not need this: there
	// the processes share no cgroup, and each has about the weight of all pods together.
	return cgroup.Favour(leaf)
}

func mountCgroupV1(hierarchies []cgroup.Hierarchy) error {
	if err := mountAll(mount{source: "tmpfs", target: cgroup.Root, fstype: "tmpfs", options: "mode=755"}); err != nil {
		return err
	}
	for _, h := range hierarchies {
		options := h.Controllers
		if options == "" {
			continue
		} else if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		if err := os.Mkdir(h.Dir(), 0o755); err != nil {
			return err
		}
		if err := mountAll(mount{source: "cgroup", target: h.Dir(), fstype: "cgroup", options: options}); err != nil {
			return err
		}
		if err := linkSharedControllers(h); err != nil {
			return err
		}
	}
	return nil
}

// linkSharedControllers lets a hierarchy such as cpu,cpuacct be found under each of its names.
func linkSharedControllers(h cgroup.Hierarchy) error {
	if !strings.Contains(h.Controllers, ",") {
		return nil
	}
	for controller := range strings.SplitSeq(h.Controllers, ",") {
		if err := os.Symlink(h.Dir(), filepath.Join(cgroup.Root, controller)); err != nil {
			return err
		}
	}
	return nil
}
