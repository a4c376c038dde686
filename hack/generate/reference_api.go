package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func apiReference() error {
	var page bytes.Buffer
	fmt.Fprintf(&page, "<!-- %s -->\n\n# API reference\n\nA field with * is required. `kubectl explain` has the same text.\n", generatedNotice)
	for _, plural := range []string{"sandboxclaims", "sandboxtemplates", "sandboxwarmpools", "sandboxes", "sandboxpolicies", "sandboxsnapshots", "sandboxalerts", "sandboxkeys", "sandboxbuilds"} {
		text, err := os.ReadFile(crdDir + "/" + plural + ".yaml")
		if err != nil {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return err
		}
		var versions []string
		for _, version := range crd.Spec.Versions {
			versions = append(versions, "`"+crd.Spec.Group+"/"+version.Name+"`")
		}
		schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n%s\n\n| Field | Type | Meaning |\n|---|---|---|\n", crd.Spec.Names.Kind, strings.Join(versions, " and "), inline(schema.Description))
		writeFields(&page, "", schema)
	}
	return os.WriteFile("docs/api.md", page.Bytes(), 0o644)
}

func inline(text string) string {
	return strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`).Replace(strings.Join(strings.Fields(text), " "))
}

// writeFields writes a table row for each field, recursively. It does not descend into Kubernetes' own types.
func writeFields(page *bytes.Buffer, path string, schema *apiextensionsv1.JSONSchemaProps) {
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if path == "" && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name) {
			continue
		}
		field, fieldPath, mark := schema.Properties[name], path+"."+name, ""
		if slices.Contains(schema.Required, name) {
			mark = "*"
		}
		fmt.Fprintf(page, "| `%s`%s | %s | %s |\n", fieldPath[1:], mark, typeOf(&field), inline(field.Description))
		if name == "conditions" || slices.ContainsFunc(borrowed, func(suffix string) bool { return strings.HasSuffix(strings.ReplaceAll(fieldPath, "[]", ""), suffix) }) {
			continue
		}
		if field.Items != nil {
			field, fieldPath = *field.Items.Schema, fieldPath+"[]"
		}
		writeFields(page, fieldPath, &field)
	}
}

func typeOf(schema *apiextensionsv1.JSONSchemaProps) string {
	var choices []string
	for _, choice := range schema.Enum {
		choices = append(choices, "`"+strings.Trim(string(choice.Raw), `"`)+"`")
	}
	switch {
	case len(choices) > 0:
		return strings.Join(choices, ", ")
	case schema.Items != nil:
		return "list of " + typeOf(schema.Items.Schema)
	case schema.AdditionalProperties != nil:
		return "map"
	case schema.Format == "date-time":
		return "time"
	default:
		return schema.Type
	}
}
