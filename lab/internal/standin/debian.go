package standin

import (
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Installed holds the machine's installed Debian packages, by their own names and by the virtual names they provide.
type Installed map[string]debianPackage

type debianPackage struct {
	id      string // the name, with its architecture where dpkg needs that
	version string
	depends string
}

// InstalledPackages asks dpkg which packages are installed.
func InstalledPackages() (Installed, error) {
	arch, err := run.Output(exec.Command("dpkg", "--print-architecture"))
	if err != nil {
		return nil, err
	}
	const format = "${db:Status-Status}\t${Architecture}\t${Package}\t${binary:Package}\t${Version}\t${Provides}\t${Pre-Depends},${Depends}\n"
	table, err := run.Output(exec.Command("dpkg-query", "--show", "--showformat="+format))
	return parseInstalled(table, strings.TrimSpace(arch)), err
}

func parseInstalled(table, nativeArch string) Installed {
	installed := Installed{}
	for line := range strings.SplitSeq(table, "\n") {
		fields := strings.Split(line, "\t")
		if len(fields) != 7 {
			continue
		}
		status, arch, name, provides := fields[0], fields[1], fields[2], fields[5]
		if status != "installed" || (arch != nativeArch && arch != "all") {
			continue
		}
		p := debianPackage{id: fields[3], version: fields[4], depends: fields[6]}
		installed[name] = p
		for alias := range strings.SplitSeq(provides, ",") {
			if alias := bareName(alias); alias != "" && !installed.Has(alias) {
				installed[alias] = p
			}
		}
	}
	return installed
}

// bareName drops the architecture and version from a relation such as "python3:any (>= 3.9)".
func bareName(relation string) string {
	relation = strings.TrimSpace(relation)
	if end := strings.IndexAny(relation, " :("); end >= 0 {
		return relation[:end]
	}
	return relation
}

// Has reports whether the package is installed.
func (in Installed) Has(name string) bool {
	_, ok := in[name]
	return ok
}

// closure returns the versions of the roots and all their transitive dependencies, by package. It neither includes nor
// follows the skipped packages.
func (in Installed) closure(roots, skipped []string) map[string]string {
	versions := map[string]string{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		p, ok := in[queue[0]]
		if _, seen := versions[p.id]; !ok || seen || slices.Contains(skipped, queue[0]) {
			continue
		}
		versions[p.id] = p.version
		for dependency := range strings.SplitSeq(p.depends, ",") {
			for choice := range strings.SplitSeq(dependency, "|") {
				if in.Has(bareName(choice)) {
					queue = append(queue, bareName(choice))
					break
				}
			}
		}
	}
	return versions
}

// packageFiles lists the paths that the packages own.
func packageFiles(versions map[string]string) ([]string, error) {
	args := append([]string{"--listfiles"}, slices.Sorted(maps.Keys(versions))...)
	listing, err := run.Output(exec.Command("dpkg-query", args...))
	notPath := func(line string) bool { return !strings.HasPrefix(line, "/") || line == "/." }
	return slices.DeleteFunc(strings.Split(listing, "\n"), notPath), err
}
