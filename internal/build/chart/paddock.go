package chart

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
)

// Paddock renders a checkout's umbrella chart for installers other than Helm. It puts the release's Namespace object
// first, because those installers have to create it too.
func Paddock(checkout, managedBy string, values Values) ([]*unstructured.Unstructured, error) {
	release := Release{Name: "paddock", Namespace: routerconn.DefaultNamespace, ManagedBy: managedBy}
	objects, err := Render(os.DirFS(filepath.Join(checkout, "charts", "paddock")), release, values)
	namespace := &unstructured.Unstructured{}
	namespace.SetAPIVersion("v1")
	namespace.SetKind("Namespace")
	namespace.SetName(release.Namespace)
	// The node agent mounts a hostPath, which only the privileged Pod Security level allows.
	namespace.SetLabels(map[string]string{"pod-security.kubernetes.io/enforce": "privileged"})
	return slices.Insert(objects, 0, namespace), err
}

// SplitStarter separates the starter namespace's objects from the rest. They include custom resources, so they can be
// applied only after the CRDs, which are among the rest.
func SplitStarter(objects []*unstructured.Unstructured) (rest, starter []*unstructured.Unstructured) {
	for _, object := range objects {
		if object.GetNamespace() == "agent-sandbox" || object.GetKind() == "Namespace" && object.GetName() == "agent-sandbox" {
			starter = append(starter, object)
		} else {
			rest = append(rest, object)
		}
	}
	return rest, starter
}

// YAML writes objects as a stream of documents.
func YAML(objects []*unstructured.Unstructured) ([]byte, error) {
	var documents [][]byte
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
