package main

import (
	"bytes"
	"fmt"
	"os"

	"go.yaml.in/yaml/v3"
)

func valuesReference() error {
	var page bytes.Buffer
	fmt.Fprintf(&page, "<!-- %s -->\n\n# Values\n\nEach chart's schema refuses unknown keys, wrong types, and a blank where the default is not empty.\n", generatedNotice)
	for _, chart := range chartDirs {
		root, err := readValues(chart)
		if err != nil {
			return err
		}
		fmt.Fprintf(&page, "\n## %s\n\n| Value | Default | Meaning |\n|---|---|---|\n", chart)
		if err := writeRows(&page, root); err != nil {
			return err
		}
	}
	return os.WriteFile("docs/values.md", page.Bytes(), 0o644)
}

func writeRows(page *bytes.Buffer, group value) error {
	for _, v := range group.children {
		if v.children != nil {
			if v.description != "" {
				fmt.Fprintf(page, "| `%s` | | %s |\n", v.path, v.description)
			}
			if err := writeRows(page, v); err != nil {
				return err
			}
			continue
		}
		if v.node.Kind != yaml.ScalarNode {
			v.node.Style = yaml.FlowStyle
		}
		text, err := yaml.Marshal(v.node)
		if err != nil {
			return err
		}
		fmt.Fprintf(page, "| `%s` | `%s` | %s |\n", v.path, bytes.TrimSpace(text), v.description)
	}
	return nil
}
