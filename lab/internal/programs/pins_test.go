package programs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func goMod(t *testing.T, folder string) string {
	text, err := os.ReadFile(filepath.Join("../../..", folder, "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryProgramIsAToolOfItsModule(t *testing.T) {
	for _, m := range slices.Concat(modules, slowModules, []module{cilium}) {
		for _, pkg := range m.programs {
			if pkg != "." && !strings.Contains(goMod(t, m.folder()), pkg+"\n") {
				t.Errorf("%s has no tool %s", m.folder(), pkg)
			}
		}
	}
}

func TestCiliumIsStampedWithItsPinnedVersion(t *testing.T) {
	if !strings.Contains(goMod(t, cilium.folder()), "github.com/cilium/cilium v"+ciliumVersion+"\n") {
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
		if source := sources[name]; !strings.Contains(goMod(t, "lab/programs/"+source[0]), source[1]+" v"+version+" ") {
			t.Errorf("lab/programs/%s does not pin %s v%s", source[0], source[1], version)
		}
	}
}

// A library at another version is compiled again, and so is all that imports it. That adds minutes to a first start.
func TestTheLargeLibrariesAreSharedWithPaddock(t *testing.T) {
	large := regexp.MustCompile(`(?m)^\t(k8s.io/(?:api|apimachinery|client-go)|google.golang.org/(?:grpc|protobuf)|golang.org/x/(?:net|sys)) v\S+`)
	for _, name := range []string{"etcd", "containerd", "kube-router"} {
		for _, pin := range large.FindAllString(goMod(t, "lab/programs/"+name), -1) {
			if !strings.Contains(goMod(t, "."), pin) {
				t.Errorf("lab/programs/%s has %s; give it the version in the root's go.mod", name, pin)
			}
		}
	}
}
