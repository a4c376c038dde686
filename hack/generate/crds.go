package main

import (
	"os"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const crdDir = "charts/paddock/files/crds"

// borrowed lists the fields whose types come from Kubernetes. The descriptions of their nested fields are dropped,
// because they would make the Helm release too large for the Secret that stores it.
var borrowed = []string{
	".podTemplate.spec", ".volumeClaimTemplates.spec", ".networkPolicy.ingress", ".networkPolicy.egress",
}

func crds() error {
	raw, err := os.MkdirTemp("", "paddock-crds")
	if err != nil {
		return err
	}
	defer os.RemoveAll(raw)
	if err := controllerGen("crd:generateEmbeddedObjectMeta=true", "output:crd:dir="+raw); err != nil {
		return err
	}
	files, err := os.ReadDir(raw)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := finishCRD(filepath.Join(raw, file.Name())); err != nil {
			return err
		}
	}
	return nil
}

func finishCRD(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(text, &crd); err != nil {
		return err
	}
	stored := crd.Spec.Versions[0]
	adjust(stored.Schema.OpenAPIV3Schema, "", false)
	if stored.Name == "v1beta1" {
		alpha := stored
		alpha.Name, alpha.Storage = "v1alpha1", false
		crd.Spec.Versions = append(crd.Spec.Versions, alpha)
	}
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
	// Deleting a CRD deletes every object of its kind, so tell Helm and Argo CD never to delete it.
	crd.Annotations = map[string]string{
		"helm.sh/resource-policy":         "keep",
		"argocd.argoproj.io/sync-options": "Delete=false,Prune=false",
	}
	text, err = yaml.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta                            `json:"metadata"`
		Spec            apiextensionsv1.CustomResourceDefinitionSpec `json:"spec"`
	}{crd.TypeMeta, crd.ObjectMeta, crd.Spec})
	if err != nil {
		return err
	}
	return writeGenerated(filepath.Join(crdDir, crd.Spec.Names.Plural+".yaml"), text)
}

// adjust applies keepDecodable throughout a schema, and drops the descriptions under borrowed fields. inside is true
// when the schema is under such a field.
func adjust(schema *apiextensionsv1.JSONSchemaProps, path string, inside bool) {
	keepDecodable(schema)
	if inside {
		schema.Description = ""
	}
	for _, suffix := range borrowed {
		inside = inside || strings.HasSuffix(path, suffix)
	}
	for name, property := range schema.Properties {
		adjust(&property, path+"."+name, inside)
		schema.Properties[name] = property
	}
	if schema.Items != nil {
		adjust(schema.Items.Schema, path, inside)
	}
	if values := schema.AdditionalProperties; values != nil && values.Schema != nil {
		adjust(values.Schema, path, inside)
	}
}
