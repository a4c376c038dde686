package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/build/chart"
)

const baseDir = "kustomize/base"

// imagePaths configures kustomize to apply an overlay's `images` to environment variables too, because that is how the
// controller is given the guest's image.
const imagePaths = `images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
`

type kustomization struct {
	APIVersion     string   `json:"apiVersion"`
	Kind           string   `json:"kind"`
	Resources      []string `json:"resources,omitempty"`
	Configurations []string `json:"configurations,omitempty"`
	Patches        []patch  `json:"patches,omitempty"`
}

func plainKustomization(resources ...string) kustomization {
	return kustomization{APIVersion: "kustomize.config.k8s.io/v1beta1", Kind: "Kustomization", Resources: resources}
}

// kustomize generates the base from the chart's default values. For each component and overlay, it renders the chart
// with that folder's values.yaml, and writes the differences from the base as patches and extra resources.
func kustomize() error {
	base, err := renderWith()
	if err != nil {
		return err
	}
	if err := writeBase(base); err != nil {
		return err
	}
	sources, err := filepath.Glob("kustomize/*/*/values.yaml")
	if err != nil {
		return err
	}
	for _, source := range sources {
		layer := plainKustomization("../../base")
		if strings.HasPrefix(source, "kustomize/components/") {
			layer = kustomization{APIVersion: "kustomize.config.k8s.io/v1alpha1", Kind: "Component"}
		}
		if err := writeLayer(source, layer, base); err != nil {
			return err
		}
	}
	return nil
}

func renderWith(files ...string) ([]*unstructured.Unstructured, error) {
	values, err := chart.ReadValues(files...)
	if err != nil {
		return nil, err
	}
	return chart.Paddock(".", "kustomize", values)
}

func writeBase(objects []*unstructured.Unstructured) error {
	rest, starter := chart.SplitStarter(objects)
	var crds, parts []*unstructured.Unstructured
	for _, object := range rest {
		if object.GetKind() == "CustomResourceDefinition" {
			crds = append(crds, object)
		} else {
			parts = append(parts, object)
		}
	}
	base := plainKustomization("crds.yaml", "paddock.yaml", "starter")
	base.Configurations = []string{"images.yaml"}
	return errors.Join(
		os.RemoveAll(baseDir), os.MkdirAll(baseDir+"/starter", 0o755),
		writeKustomization(baseDir, base), writeGenerated(baseDir+"/images.yaml", []byte(imagePaths)),
		writeObjects(baseDir+"/crds.yaml", crds), writeObjects(baseDir+"/paddock.yaml", parts),
		writeKustomization(baseDir+"/starter", plainKustomization("starter.yaml")), writeObjects(baseDir+"/starter/starter.yaml", starter),
	)
}

func writeLayer(source string, layer kustomization, base []*unstructured.Unstructured) error {
	wanted, err := renderWith(source)
	if err != nil {
		return err
	}
	for _, before := range base {
		var after *unstructured.Unstructured
		if i := slices.IndexFunc(wanted, func(o *unstructured.Unstructured) bool { return targetOf(o) == targetOf(before) }); i >= 0 {
			after = wanted[i]
			wanted = slices.Delete(wanted, i, i+1)
		}
		if p, changed := patchBetween(before, after); changed {
			layer.Patches = append(layer.Patches, p)
		}
	}
	dir := filepath.Dir(source)
	err = os.RemoveAll(dir + "/resources.yaml")
	if err == nil && len(wanted) > 0 {
		layer.Resources = append(layer.Resources, "resources.yaml")
		err = writeObjects(dir+"/resources.yaml", wanted)
	}
	return errors.Join(err, writeKustomization(dir, layer))
}

func writeKustomization(dir string, k kustomization) error {
	text, err := yaml.Marshal(k)
	return errors.Join(err, writeGenerated(dir+"/kustomization.yaml", text))
}

func writeObjects(path string, objects []*unstructured.Unstructured) error {
	text, err := chart.YAML(objects)
	return errors.Join(err, writeGenerated(path, text))
}
