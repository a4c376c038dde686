//go:build linux

// Package wrapper stands between containerd's gVisor shim and runsc, so that an ordinary pod can
// start from a snapshot. It runs as root, and passes on unchanged every call about any other pod.
//
// A restored sandbox holds hostile code that is already running, so it must not start until its
// network policy is in force. But a CNI learns of a pod only once the kubelet has started it. So the
// wrapper reports such a pod as started, proves the fence from the pod's network, and only then restores.
package wrapper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/files/selfcopy"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// The wrapper's own commands. runsc has none of these names.
const (
	commandInstall = "paddock-install"
	commandRestore = "paddock-restore"
	commandFence   = "paddock-fence"
	commandReap    = "paddock-reap"
)

// Main runs the wrapper with the arguments after the program's name and returns its exit code.
func Main(args []string) int {
	var err error
	switch {
	case len(args) == 2 && args[0] == commandInstall:
		err = install(args[1])
	case len(args) == 3 && args[0] == commandFence:
		err = proveFence(args[1], args[2])
	case len(args) > 0 && args[0] == commandRestore:
		err = withPod(args[1:], (*call).restore)
	case len(args) > 0 && args[0] == commandReap:
		err = withPod(args[1:], (*call).reap)
	default:
		err = withPod(args, (*call).serve)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// install puts this program in a state folder, which is where it then looks for tickets.
func install(stateDir string) error {
	bin := filepath.Join(stateDir, "bin")
	if err := errors.Join(os.MkdirAll(bin, 0o700), os.Chmod(stateDir, 0o700)); err != nil {
		return err
	}
	return selfcopy.To(filepath.Join(bin, "paddock-wrapper"))
}

// withPod runs handle for a call about a pod that has the hint, and becomes runsc for any other.
func withPod(args []string, handle func(*call) error) error {
	c := parse(args)
	// Not os.Executable, whose answer changes when an upgrade replaces the file.
	c.stateDir = filepath.Dir(filepath.Dir(os.Args[0]))
	hinted := c.readBundle()
	if err := c.chooseRunsc(); err != nil {
		return c.refuse(err)
	}
	if !hinted || !slices.Contains([]string{"create", "start", "wait", "kill", "delete"}, c.command) {
		return becomeRunsc(args)
	}
	if err := checkPrivate(c.stateDir); err != nil {
		return c.refuse(err)
	}
	c.pod = sleepwire.PodIn(c.stateDir, c.podUID)
	return handle(c)
}

// checkPrivate makes sure that only root can have written a ticket.
func checkPrivate(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(dir) || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("paddock-wrapper must be started by its full path, and %s must be root's with mode 0700", dir)
	}
	return nil
}

// becomeRunsc returns only if it fails.
func becomeRunsc(args []string) error {
	path, err := exec.LookPath("runsc")
	if err != nil {
		return fmt.Errorf("paddock-wrapper needs runsc on containerd's PATH: %w", err)
	}
	return syscall.Exec(path, append([]string{path}, args...), os.Environ())
}
