package host

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// SetUp installs the packages that a lab needs and those in further, and loads the kernel module br_netfilter if it is
// needed. It prints what it will do before it changes anything.
func SetUp(ctx context.Context, cacheDir string, cni node.CNI, further []string) error {
	if problem := slices.DeleteFunc(preconditions(), isEmpty); len(problem) > 0 {
		return refusal(problem)
	}
	loadModule := cni != node.Cilium && !hasBridgeFilter()
	if loadModule {
		further = append(further, "kmod")
	}
	missing, err := missingPackages(cacheDir, cni, further...)
	if err != nil {
		return refusal([]string{err.Error()})
	}
	var commands [][]string
	if len(missing) > 0 {
		run.Progress("this will install the packages: %s", strings.Join(missing, " "))
		// Skip recommended packages, which include services and kernel modules that the lab does not need.
		commands = [][]string{{"apt-get", "update"}, append([]string{"apt-get", "install", "--yes", "--no-install-recommends"}, missing...)}
	}
	if loadModule {
		run.Progress("this will load the kernel module br_netfilter, which stays until the next boot")
		commands = append(commands, []string{"modprobe", "br_netfilter"})
	}
	for _, command := range commands {
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		done := run.Long("running " + command[0] + " " + command[1])
		err := run.Quiet(cmd)
		if done(); err != nil {
			return errors.Join(errors.New("the machine could not be set up"), err)
		}
	}
	return Check(cacheDir, cni)
}
