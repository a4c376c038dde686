package programs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func goMod(t *testing.T, module string) string {
	text, err := os.ReadFile(filepath.Join("..", "..", "programs", module, "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryProgramIsAToolOfItsModule(t *testing.T) {
	for _, m := range slices.Concat(modules, slowModules, []module{cilium}) {
		for _, pkg := range m.programs {
			if !strings.Contains(goMod(t, m.name), pkg+"\n") {
				t.Errorf("lab/programs/%s has no tool %s", m.name, pkg)
			}
		}
	}
}

func TestCiliumIsStampedWithItsPinnedVersion(t *testing.T) {
	if !strings.Contains(goMod(t, "cilium"), "github.com/cilium/cilium v"+ciliumVersion+"\n") {
		t.Errorf("lab/programs/cilium does not pin v%s", ciliumVersion)
	}
}

func TestSourceAndReadyMadeVersionsAgree(t *testing.T) {
	sources := map[string][2]string{
		"kubernetes-server": {"kubernetes", "k8s.io/kubernetes"},
		"kubernetes-node":   {"kubernetes", "k8s.io/kubernetes"},
		"kubernetes-client": {"kubernetes", "k8s.io/kubernetes"},
		"kubernetes-helm":   {"helm", "helm.sh/helm/v4"},
		"runc":              {"runc", "github.com/opencontainers/runc"},
		"cni-plugins":       {"cni", "github.com/containernetworking/plugins"},
		"coredns":           {"coredns", "github.com/coredns/coredns"},
	}
	for _, pin := range condaPackages {
		name, version, _ := strings.Cut(pin, "=")
		if source := sources[name]; !strings.Contains(goMod(t, source[0]), source[1]+" v"+version+" ") {
			t.Errorf("lab/programs/%s does not pin %s v%s", source[0], source[1], version)
		}
	}
}
