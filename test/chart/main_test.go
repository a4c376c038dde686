// Package chart_test renders the charts and the kustomizations, and shows the result to a real API server.
package chart_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/build/chart"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

var cluster *testenv.Cluster

func TestMain(m *testing.M) {
	err := os.Chdir(testenv.Root())
	if err == nil {
		cluster, err = testenv.Launch()
	}
	if err != nil {
		panic(err)
	}
	defer cluster.Stop()
	if err := cluster.InstallCRDs(testenv.ArgoCD, testenv.Cilium, testenv.GatewayAPI, testenv.PrometheusOperator); err != nil {
		panic(err)
	}
	m.Run()
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// objects are keyed by "Kind namespace/name".
type objects map[string]*unstructured.Unstructured

func index(t *testing.T, list []*unstructured.Unstructured) objects {
	t.Helper()
	all := objects{}
	for _, object := range list {
		key := object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
		if all[key] != nil {
			t.Errorf("%s is there twice", key)
		}
		all[key] = object
	}
	return all
}

func try(name, values string) ([]*unstructured.Unstructured, error) {
	var parsed chart.Values
	if err := yaml.Unmarshal([]byte(values), &parsed); err != nil {
		return nil, err
	}
	return chart.Render(os.DirFS(filepath.Join("charts", name)), chart.Release{Name: "other", Namespace: "elsewhere", ManagedBy: "Helm"}, parsed)
}

func render(t *testing.T, name, values string) objects {
	t.Helper()
	list, err := try(name, values)
	check(t, err)
	return index(t, list)
}

func text(object *unstructured.Unstructured) string {
	text, _ := json.Marshal(object)
	return string(text)
}

// accepted spares the API server the objects that every rendering has, the CRDs above all.
var accepted = map[string]bool{}

func dryRun(t *testing.T, all objects) {
	t.Helper()
	for key, object := range all {
		if accepted[text(object)] {
			continue
		}
		if namespace := object.GetNamespace(); namespace != "" {
			check(t, client.IgnoreAlreadyExists(cluster.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
		}
		err := cluster.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.DryRunAll, client.FieldOwner("test"), client.ForceOwnership)
		if accepted[text(object)] = err == nil; err != nil {
			t.Errorf("%s: %v", key, err)
		}
	}
}
