// Package containerd works out what a node's containerd needs in order to run gVisor, and restarts it.
package containerd

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/installer/internal/journal"
	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
)

const (
	dropInName = "paddock-gvisor.toml"
	// OwnFolder is the folder next to the config that holds the drop-in file, if the config imports no suitable folder.
	OwnFolder = "paddock.d"
	// k3sBase starts a new k3s config template. It includes the config that k3s would write by default.
	k3sBase = "# Paddock's gVisor installer made this file.\n{{ template \"base\" . }}\n"
)

// Settings describe a node's containerd, and the runtime that it should have.
type Settings struct {
	// Runtime is the Node's containerRuntimeVersion, such as containerd://2.1.4-k3s1.
	Runtime string
	// Config, Socket and Unit locate containerd. Each is empty to use the default for the node.
	Config, Socket, Unit string

	StateDir string
	// Handler is the runtime's name, and Options has more lines for its table.
	Handler, Options string
}

func (s Settings) isK3s() bool { return strings.Contains(s.Runtime, "-k3s") }

// mergesImports reports whether containerd merges imported files key by key. In containerd 1.x an import replaces a
// plugin's whole section, so a drop-in file would wipe out the node's own CRI settings.
func (s Settings) mergesImports() bool {
	return !strings.HasPrefix(strings.Replace(s.Runtime, "://v", "://", 1), "containerd://1.")
}

func (s Settings) configFile() string {
	if s.isK3s() {
		return cmp.Or(s.Config, "/var/lib/rancher/k3s/agent/etc/containerd/config.toml")
	}
	return cmp.Or(s.Config, "/etc/containerd/config.toml")
}

// Plan holds the contents that containerd's files should have with gVisor and without it. Both cover the same paths.
type Plan struct {
	With, Without journal.Files
	// Obstacle, if set, is the reason why gVisor cannot be installed.
	Obstacle error
	// InForce is true if the files on disk already define the installer's runtime, with these settings or earlier ones.
	InForce bool
	// SystemdCgroups says that the node's pods are in cgroups that systemd manages.
	SystemdCgroups bool
}

// NewPlan reads the node's files and works out a Plan. It changes nothing.
func NewPlan(s Settings) (*Plan, error) {
	if !strings.HasPrefix(s.Runtime, "containerd://") {
		return &Plan{With: journal.Files{}, Obstacle: fmt.Errorf(
			"the node runs %s, and the installer knows only containerd; leave the node out of global.installer.nodeSelector", s.Runtime)}, nil
	}
	main := s.configFile()
	ownPattern := filepath.Join(filepath.Dir(main), OwnFolder, "*.toml")
	file, err := open(main, ownPattern)
	if err != nil {
		return nil, err
	}
	c, err := load(main, file.original)
	if err != nil {
		return nil, err
	}
	var preamble string
	if file.original == "" {
		c.Version, preamble = 2, "version = 2\n" // Every containerd reads this version.
	}
	if s.isK3s() {
		// k3s regenerates the config from a template at each start, so edit the template instead.
		template := map[bool]string{true: "config.toml.tmpl", false: "config-v3.toml.tmpl"}[c.Version == 2]
		if file, err = open(filepath.Join(filepath.Dir(main), template), ownPattern); err != nil {
			return nil, err
		}
	}

	ownDropIn, importedDropIn := filepath.Join(filepath.Dir(ownPattern), dropInName), c.importedDropIn(main)
	plan := &Plan{With: journal.Files{}, Without: journal.Files{file.path: file.restored(), ownDropIn: {}}, SystemdCgroups: c.usesSystemdCgroups()}
	plan.InForce = exists(importedDropIn) || file.current != file.original && (exists(ownDropIn) || strings.Contains(file.current, ShimConfig(s.StateDir)))
	if importedDropIn != "" {
		plan.Without[importedDropIn] = journal.File{}
	}
	for path, content := range plan.Without {
		plan.With[path] = content
	}
	table := s.runtimeTable(c)
	dropIn := journal.Text(fmt.Sprintf("# Paddock's gVisor installer keeps this file.\nversion = %d\n\n%s", c.Version, table))
	switch _, taken := c.runtimes[s.Handler]; {
	case c.Version < 2 || c.Version > 4:
		plan.Obstacle = fmt.Errorf("%s is not a config of version 2, 3 or 4; convert it with `containerd config migrate`", main)
	case taken:
		plan.Obstacle = fmt.Errorf("containerd has a runtime %s that the installer did not add; remove it from %s, or leave the node out of global.installer.nodeSelector", s.Handler, main)
	case s.mergesImports() && importedDropIn != "":
		plan.With[importedDropIn] = dropIn
	case s.isK3s():
		plan.With[file.path] = file.withBlock(cmp.Or(file.original, k3sBase), table)
	case !s.mergesImports():
		plan.With[file.path] = file.withBlock(file.original, preamble+table)
	case file.original == "":
		plan.With[file.path], plan.With[ownDropIn] = file.withBlock("", fmt.Sprintf("%simports = [%q]\n", preamble, ownPattern)), dropIn
	default:
		edited, err := withImport(file.original, ownPattern)
		if err != nil {
			plan.Obstacle = fmt.Errorf("%s: %w", main, err)
		}
		plan.With[file.path], plan.With[ownDropIn] = file.with(edited, listItem(ownPattern), block(fmt.Sprintf("imports = [%q]\n", ownPattern))), dropIn
	}
	return plan, nil
}

func (s Settings) runtimeTable(c config) string {
	gvisor := runscdir.In(s.StateDir)
	runtimes := fmt.Sprintf("plugins.%q.containerd.runtimes", c.plugin())
	var table strings.Builder
	// In containerd 1.x, a config that defines any runtime loses the default runc runtime, so define that too.
	if !s.mergesImports() && len(c.runtimes) == 0 {
		fmt.Fprintf(&table, "[%s.runc]\nruntime_type = \"io.containerd.runc.v2\"\n\n", runtimes)
	}
	fmt.Fprintf(&table, `[%[1]s.%[2]q]
runtime_type = "io.containerd.runsc.v1"
runtime_path = %[3]q
pod_annotations = ["dev.gvisor.*"]
%[4]s
[%[1]s.%[2]q.options]
TypeUrl = "io.containerd.runsc.v1.options"
ConfigPath = %[5]q
`, runtimes, s.Handler, filepath.Join(gvisor.CurrentLink(), "containerd-shim-runsc-v1"), s.Options, ShimConfig(s.StateDir))
	return table.String()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ShimConfig returns the path of the config file for gVisor's shim, which the runtime's table refers to.
func ShimConfig(stateDir string) string { return runscdir.In(stateDir).Path("runsc.toml") }
