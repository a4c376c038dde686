package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	yamlv3 "go.yaml.in/yaml/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:embed values_types.yaml
var valuesTypes []byte

var chartDirs = []string{"charts/paddock", "charts/tenant"}

// group is the JSON Schema of a group of values.
type group struct {
	Dialect              string                     `json:"$schema,omitempty"`
	Comment              string                     `json:"$comment,omitempty"`
	Type                 string                     `json:"type"`
	AdditionalProperties bool                       `json:"additionalProperties"`
	Required             []string                   `json:"required,omitempty"`
	Properties           map[string]json.RawMessage `json:"properties"`
}

// types maps a type's name to its JSON Schema. The name comes from a +type line in values.yaml, or else is the YAML tag
// of the default value, such as !!bool.
type types map[string]json.RawMessage

func schemas() error {
	known, err := loadTypes()
	if err != nil {
		return err
	}
	for _, chart := range chartDirs {
		root, err := readValues(chart)
		if err != nil {
			return err
		}
		schema, err := known.group(chart, root)
		if err != nil {
			return err
		}
		schema.Dialect, schema.Comment = "http://json-schema.org/draft-07/schema#", generatedNotice
		text, err := json.MarshalIndent(schema, "", "  ")
		if err != nil {
			return err
		}
		if err := os.WriteFile(chart+"/values.schema.json", append(text, '\n'), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (known types) group(chart string, values value) (*group, error) {
	schema := &group{Type: "object", Properties: map[string]json.RawMessage{}}
	// Allow the key "global" at the top level and in each subchart's values. Helm copies the global values to every
	// subchart, and also to this chart when another chart includes it.
	if _, err := os.Stat(filepath.Join(chart, "charts", values.path)); err == nil || values.path == "" {
		schema.Properties["global"] = json.RawMessage(`{"type": "object"}`)
	}
	for _, v := range values.children {
		property := known[cmp.Or(v.typeName, v.node.Tag)]
		if v.children != nil {
			inner, err := known.group(chart, v)
			if err != nil {
				return nil, err
			}
			property, _ = json.Marshal(inner)
		}
		if property == nil {
			return nil, fmt.Errorf("%s: %s needs a +type line with a name from values_types.yaml", chart, v.path)
		}
		schema.Properties[v.key] = property
		// Require the keys whose default is not empty. Helm drops a key that the user leaves blank, and a template
		// would silently read that as false or empty.
		if isEmpty := len(v.node.Content) == 0 && (v.node.Kind != yamlv3.ScalarNode || v.node.Value == ""); !isEmpty && v.typeName != "resources" && v.typeName != "affinity" {
			schema.Required = append(schema.Required, v.key)
		}
	}
	return schema, nil
}

func loadTypes() (types, error) {
	known := types{
		"!!bool": json.RawMessage(`{"type": "boolean"}`),
		"!!int":  json.RawMessage(`{"type": "integer", "minimum": 0, "maximum": 1000000}`),
	}
	if err := yaml.Unmarshal(valuesTypes, &known); err != nil {
		return nil, err
	}
	for name, from := range map[string][]string{
		"policy":   {"sandboxpolicies", "spec"},
		"affinity": {"sandboxes", "spec", "podTemplate", "spec", "affinity"},
	} {
		text, err := os.ReadFile(filepath.Join(crdDir, from[0]+".yaml"))
		if err != nil {
			return nil, err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return nil, err
		}
		schema := *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		for _, field := range from[1:] {
			schema = schema.Properties[field]
		}
		known[name], _ = json.Marshal(closed(schema))
	}
	return known, nil
}

// closed returns the structure of a CRD field's schema, changed to reject unknown keys. The API server would drop those
// silently.
func closed(field apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSONSchemaProps {
	schema := &apiextensionsv1.JSONSchemaProps{
		Type: field.Type, Required: field.Required, Minimum: field.Minimum, Maximum: field.Maximum,
		AdditionalProperties: field.AdditionalProperties, Properties: map[string]apiextensionsv1.JSONSchemaProps{},
	}
	for name, property := range field.Properties {
		schema.Properties[name] = *closed(property)
		schema.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: false}
	}
	if field.Items != nil {
		schema.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: closed(*field.Items.Schema)}
	}
	return schema
}
