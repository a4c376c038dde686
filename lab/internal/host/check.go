// Package host finds out whether a lab can run on this machine, and sets the machine up for one.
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
	problems := preconditions()
	if runtime.GOOS == "linux" {
		problems = append(problems, packages(cacheDir, cni), kernel(cni), cacheLocation(cacheDir))
	}
	return refusal(slices.DeleteFunc(problems, isEmpty))
}

func isEmpty(problem string) bool { return problem == "" }

func refusal(problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("a lab can't run here:\n  - %s\n\n%s", strings.Join(problems, "\n  - "), otherClusters)
}

// preconditions checks what SetUp cannot fix: the operating system and the caller's privileges.
func preconditions() []string {
	if runtime.GOOS != "linux" {
		return []string{"it needs Linux, and this is " + runtime.GOOS}
	}
	return []string{privileges()}
}

func privileges() string {
	if os.Geteuid() != 0 {
		return "it needs root: make lab-up asks for it"
	}
	output, err := exec.Command("unshare", "--net", "--mount", "--pid", "--cgroup", "--fork", "true").CombinedOutput()
	if err != nil {
		return fmt.Sprintf("it must be allowed to create namespaces (a container must be privileged): %v: %s", err, strings.TrimSpace(string(output)))
	}
	return ""
}

func packages(cacheDir string, cni node.CNI) string {
	missing, err := missingPackages(cacheDir, cni)
	if err != nil {
		return err.Error()
	}
	if len(missing) > 0 {
		return "it needs packages, which make lab-up installs: " + strings.Join(missing, " ")
	}
	return ""
}

func missingPackages(cacheDir string, cni node.CNI, further ...string) ([]string, error) {
	installed, err := standin.InstalledPackages()
	if err != nil {
		return nil, fmt.Errorf("it needs Debian or a derivative such as Ubuntu, whose packages it makes images from: %w", err)
	}
	needed := slices.Concat(nodePackages, standin.Packages(), further)
	if !programs.CondaAvailable(cacheDir) {
		needed = append(needed, runcPackages...)
	}
	if cni == node.Cilium {
		needed = append(needed, node.ClangPackage)
	}
	slices.Sort(needed)
	return slices.DeleteFunc(slices.Compact(needed), installed.Has), nil
}

func hasBridgeFilter() bool {
	_, err := os.Stat("/proc/sys/net/bridge/bridge-nf-call-iptables")
	return err == nil
}

func kernel(cni node.CNI) string {
	if cni == node.Cilium {
		if !cgroup.HasV2() {
			return "it needs cgroup v2 mounted at /sys/fs/cgroup or /sys/fs/cgroup/unified, or Cilium would attach to the whole machine"
		}
		return ""
	}
	if !hasBridgeFilter() {
		return "it needs the kernel module br_netfilter to enforce NetworkPolicy, which make lab-up loads"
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
