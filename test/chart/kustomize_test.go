package chart_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/build/chart"
)

// tryBuild builds a kustomization that lies beside a copy of kustomize/ and examples/.
func tryBuild(t *testing.T, kustomization []byte) (objects, error) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir+"/kustomize", os.DirFS("kustomize")), os.CopyFS(dir+"/examples", os.DirFS("examples")),
		os.WriteFile(dir+"/kustomization.yaml", kustomization, 0o644))
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, err
	}
	var list []*unstructured.Unstructured
	for _, resource := range built.Resources() {
		object := &unstructured.Unstructured{}
		text, err := resource.MarshalJSON()
		check(t, err, object.UnmarshalJSON(text))
		list = append(list, object)
	}
	return index(t, list), nil
}

func layered(resource string, components ...string) []byte {
	text, _ := yaml.Marshal(types.Kustomization{Resources: []string{resource}, Components: components})
	return text
}

func build(t *testing.T, resource string, components ...string) objects {
	t.Helper()
	all, err := tryBuild(t, layered(resource, components...))
	check(t, err)
	return all
}

func TestKustomizeGivesWhatTheChartDoes(t *testing.T) {
	for _, names := range []string{
		"base", "dev", "staging", "production",
		"dev cilium falco monitoring", "staging kata", "production cilium kata", "production falco gke monitoring", "production aks cilium falco",
	} {
		t.Run(names, func(t *testing.T) {
			layers, files := []string{"kustomize/base"}, []string{}
			for i, name := range strings.Fields(names) {
				if i > 0 {
					layers = append(layers, "kustomize/components/"+name)
				} else if name != "base" {
					layers[0] = "kustomize/overlays/" + name
				} else {
					continue
				}
				files = append(files, layers[i]+"/values.yaml")
			}
			values, err := chart.ReadValues(files...)
			check(t, err)
			rendered, err := chart.Paddock(".", "kustomize", values)
			check(t, err)
			got := build(t, layers[0], layers[1:]...)
			if diff := cmp.Diff(index(t, rendered), got, cmp.Transformer("JSON", text)); diff != "" {
				t.Errorf("(-chart +kustomize):\n%.4000s", diff)
			}
			dryRun(t, got)
		})
	}
}

func TestComponentsThatDisagreeFailToBuild(t *testing.T) {
	_, err := tryBuild(t, layered("kustomize/base", "kustomize/components/kata", "kustomize/components/aks"))
	if err == nil || !strings.Contains(err.Error(), "test") {
		t.Errorf("got %v", err)
	}
}

func TestTheManualsKustomizationReplacesEveryImage(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("docs", "install.md"))
	check(t, err)
	blocks := strings.Split(string(page), "```")
	example := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.HasPrefix(block, "yaml\n# kustomization.yaml") })]
	all, err := tryBuild(t, []byte(strings.ReplaceAll(strings.TrimPrefix(example, "yaml\n"), "../paddock/", "")))
	check(t, err)
	for key, object := range all {
		if strings.Contains(text(object), "paddock.local") {
			t.Errorf("%s still names paddock.local", key)
		}
	}
	if controller := text(all["Deployment agent-sandbox-system/paddock-controller"]); !strings.Contains(controller, "registry.example.com/paddock/guest:") {
		t.Errorf("the guest's image is lost: %s", controller)
	}
}
