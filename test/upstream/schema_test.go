package upstream_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

type schema = apiextensions.JSONSchemaProps

func TestOurCRDsHaveEveryUpstreamProperty(t *testing.T) {
	source, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/agent-sandbox").Output()
	check(t, err)
	theirs := schemasIn(t, filepath.Join(strings.TrimSpace(string(source)), "k8s/crds"))
	ours := schemasIn(t, filepath.Join(testenv.Root(), "charts/paddock/files/crds"))
	if len(theirs) != 4 {
		t.Fatalf("found %d of upstream's schemas, want one for each of four kinds", len(theirs))
	}
	for name, their := range theirs {
		covers(t, name, ours[name], their)
	}
}

// schemasIn returns the schemas of a folder's CRDs by kind and version.
func schemasIn(t *testing.T, dir string) map[string]schema {
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	check(t, err)
	schemas := map[string]schema{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(t, err)
		var crd apiextensions.CustomResourceDefinition
		check(t, yaml.Unmarshal(text, &crd))
		for _, version := range crd.Spec.Versions {
			if version.Served {
				schemas[crd.Name+"/"+version.Name] = *version.Schema.OpenAPIV3Schema
			}
		}
	}
	return schemas
}

// covers checks that our schema has each of their properties, with the same type and default and all its enum values.
func covers(t *testing.T, path string, our, their schema) {
	if our.Type != their.Type || our.XIntOrString != their.XIntOrString {
		t.Errorf("%s: our type is %q, upstream's %q", path, our.Type, their.Type)
		return
	}
	if their.Default != nil && (our.Default == nil || string(our.Default.Raw) != string(their.Default.Raw)) {
		t.Errorf("%s: we lack the default %s", path, their.Default.Raw)
	}
	for _, value := range their.Enum {
		if len(our.Enum) > 0 && !slices.ContainsFunc(our.Enum, func(v apiextensions.JSON) bool { return string(v.Raw) == string(value.Raw) }) {
			t.Errorf("%s: we refuse %s", path, value.Raw)
		}
	}
	for name, property := range their.Properties {
		covers(t, path+"."+name, our.Properties[name], property)
	}
	if their.Items != nil {
		covers(t, path+"[]", *our.Items.Schema, *their.Items.Schema)
	}
	if values := their.AdditionalProperties; values != nil && our.AdditionalProperties == nil {
		t.Errorf("%s: ours is not a map", path)
	} else if values != nil {
		covers(t, path+".*", *our.AdditionalProperties.Schema, *values.Schema)
	}
}
