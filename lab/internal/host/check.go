// Package host finds out whether a lab can run on this machine.
package host

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/cgroup"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/programs"
	"github.com/paddock-sandbox/paddock/lab/internal/standin"
)

const otherClusters = `Paddock itself runs on any cluster. To use kind or another one instead:
  make images REGISTRY=<a registry that the cluster can pull from>
then install charts/paddock with that registry, as docs/install.md shows.`

var nodePackages = []string{"conntrack", "iproute2", "ipset", "iptables", "mount", "util-linux"}

// runcPackages are needed to build runc from source.
var runcPackages = []string{"gcc", "libc6-dev", "libseccomp-dev", "pkg-config"}

// Check returns an error that lists all that is missing, each with its remedy.
func Check(cacheDir string, cni node.CNI) error {
	missing := problems(cacheDir, cni)
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("a lab can't run here:\n  - %s\n\n%s", strings.Join(missing, "\n  - "), otherClusters)
}

func problems(cacheDir string, cni node.CNI) []string {
	if runtime.GOOS != "linux" {
		return []string{"it needs Linux, and this is " + runtime.GOOS}
	}
	all := []string{privileges(), packages(cacheDir, cni), kernel(cni), cacheLocation(cacheDir)}
	return slices.DeleteFunc(all, func(problem string) bool { return problem == "" })
}

func privileges() string {
	if os.Geteuid() != 0 {
		return `it needs root: run it with sudo env "PATH=$PATH"`
	}
	output, err := exec.Command("unshare", "--net", "--mount", "--pid", "--cgroup", "--fork", "true").CombinedOutput()
	if err != nil {
		return fmt.Sprintf("it must be allowed to create namespaces (a container must be privileged): %v: %s", err, strings.TrimSpace(string(output)))
	}
	return ""
}

func packages(cacheDir string, cni node.CNI) string {
	installed, err := standin.InstalledPackages()
	if err != nil {
		return "it needs Debian or a derivative such as Ubuntu, whose packages it makes images from: " + err.Error()
	}
	needed := slices.Concat(nodePackages, standin.Packages())
	if !programs.CondaAvailable(cacheDir) {
		needed = append(needed, runcPackages...)
	}
	if cni == node.Cilium {
		needed = append(needed, node.ClangPackage)
	}
	slices.Sort(needed)
	if missing := slices.DeleteFunc(slices.Compact(needed), installed.Has); len(missing) > 0 {
		return "it needs packages: apt-get install " + strings.Join(missing, " ")
	}
	return ""
}

func kernel(cni node.CNI) string {
	if cni == node.Cilium {
		if !cgroup.HasV2() {
			return "it needs cgroup v2 mounted at /sys/fs/cgroup or /sys/fs/cgroup/unified, or Cilium would attach to the whole machine"
		}
		return ""
	}
	if _, err := os.Stat("/proc/sys/net/bridge/bridge-nf-call-iptables"); err != nil {
		return "it needs a kernel module to enforce NetworkPolicy: modprobe br_netfilter"
	}
	return ""
}

func cacheLocation(cacheDir string) string {
	for _, hidden := range []string{"/run", "/var/run", "/var/lib", "/var/log"} {
		if rest, err := filepath.Rel(hidden, cacheDir); err == nil && filepath.IsLocal(rest) {
			return fmt.Sprintf("the node has its own %s and would not see the cache %s: set PADDOCK_CACHE to another directory", hidden, cacheDir)
		}
	}
	return ""
}
