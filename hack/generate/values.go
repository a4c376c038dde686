package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// value is one key of a values.yaml, with what its comment says.
type value struct {
	key, path   string
	description string
	// typeName comes from the key's +type line. It is empty if the type is inferred from the default value.
	typeName string
	node     *yaml.Node
	// children are the keys of a group of values.
	children []value
}

func readValues(chart string) (value, error) {
	text, err := os.ReadFile(chart + "/values.yaml")
	if err != nil {
		return value{}, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return value{}, err
	}
	root := value{node: document.Content[0]}
	if err := root.readChildren(); err != nil {
		return value{}, fmt.Errorf("%s/values.yaml: %w", chart, err)
	}
	return root, nil
}

func (v *value) readChildren() error {
	for pair := range slices.Chunk(v.node.Content, 2) {
		child := value{key: pair[0].Value, path: strings.TrimPrefix(v.path+"."+pair[0].Value, "."), node: pair[1]}
		for line := range strings.Lines(pair[0].HeadComment) {
			line = strings.TrimSpace(strings.TrimPrefix(line, "#"))
			if name, ok := strings.CutPrefix(line, "+type="); ok {
				child.typeName = name
			} else {
				child.description = strings.TrimSpace(child.description + " " + line)
			}
		}
		if child.typeName == "" && child.node.Kind == yaml.MappingNode && len(child.node.Content) > 0 {
			if err := child.readChildren(); err != nil {
				return err
			}
		} else if child.description == "" {
			return fmt.Errorf("%s needs a comment", child.path)
		}
		v.children = append(v.children, child)
	}
	return nil
}
