// Package chart renders a Helm chart into objects, with no cluster and no release.
package chart

import (
	"io/fs"
	"maps"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Release says what a chart is rendered for.
type Release struct {
	Name, Namespace string
	// ManagedBy takes the place of Helm in the objects' labels.
	ManagedBy string
}

// Render checks values against the chart's schema, and returns its objects in the order to create them. Hooks are left
// out.
func Render(chart fs.FS, release Release, values Values) ([]*unstructured.Unstructured, error) {
	files, err := renderFiles(chart, release, values)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "/NOTES.txt") })
	_, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, manifest := range manifests {
		object := &unstructured.Unstructured{}
		if err := yaml.UnmarshalStrict([]byte(manifest.Content), &object.Object); err != nil {
			return nil, err
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func renderFiles(chart fs.FS, release Release, values Values) (map[string]string, error) {
	var files []*loader.BufferedFile
	err := fs.WalkDir(chart, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(chart, name)
		files = append(files, &loader.BufferedFile{Name: name, Data: data})
		return err
	})
	if err != nil {
		return nil, err
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, values); err != nil {
		return nil, err
	}
	scope, err := chartutil.ToRenderValues(loaded, values, chartutil.ReleaseOptions{Name: release.Name, Namespace: release.Namespace, IsInstall: true}, nil)
	if err != nil {
		return nil, err
	}
	scope["Release"].(map[string]any)["Service"] = release.ManagedBy
	return engine.Render(loaded, scope)
}
