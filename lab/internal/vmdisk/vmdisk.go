// Package vmdisk builds the root file system of the lab's emulated node, from the host's own Debian release.
package vmdisk

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// HostPackages are the Debian packages that the host needs to build and run the emulated machine.
var HostPackages = []string{"debootstrap", "e2fsprogs", "openssh-client", "qemu-system-x86"}

// packages are installed in the emulated machine, and are enough for a small node. The kernel package has Debian's
// name.
const packages = "systemd,systemd-sysv,udev,dbus,kmod,linux-image-cloud-amd64,openssh-server,iproute2,iptables,ipset,conntrack,libseccomp2"

// Root returns the folder that holds the file system, and makes it unless the cache has it.
func Root(ctx context.Context, cacheDir string) (string, error) {
	// apt names the mirror and the release that this machine uses.
	sources, err := run.Output(exec.CommandContext(ctx, "apt-get", "indextargets", "--format=$(CODENAME) $(REPO_URI)", "Created-By: Packages", "Label: Debian"))
	source := strings.Fields(sources)
	if err != nil || len(source) < 2 || runtime.GOARCH != "amd64" {
		return "", errors.Join(errors.New("an emulated node needs Debian on amd64, with apt's lists up to date: run apt-get update"), err)
	}
	release, mirror := source[0], source[1]
	dir := filepath.Join(cacheDir, "machines", cache.Key(release, packages))
	root := filepath.Join(dir, "root")
	return root, cache.Fill(dir, func() error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		defer run.Long("making the emulated machine's file system")()
		// Run debootstrap in its own mount and PID namespaces, so that it leaves no mount or daemon behind.
		return run.Quiet(exec.CommandContext(ctx, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
			"debootstrap", "--variant=minbase", "--include="+packages, release, root, mirror))
	})
}
