package tenant

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// editYAML rewrites only the values that differ, so that the file keeps its comments and its order.
func editYAML(text []byte, before, after map[string]any) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	if err := editNode(document.Content[0], before, after); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(&document), encoder.Close())
	return out.Bytes(), err
}

func editNode(node *yaml.Node, before, after any) error {
	if same(before, after) {
		return nil
	}
	beforeMap, _ := before.(map[string]any)
	if afterMap, isMap := after.(map[string]any); isMap && node.Kind == yaml.MappingNode {
		for _, key := range slices.Sorted(maps.Keys(afterMap)) {
			if same(beforeMap[key], afterMap[key]) {
				continue
			}
			if err := editNode(valueNode(node, key), beforeMap[key], afterMap[key]); err != nil {
				return err
			}
		}
		return nil
	}
	beforeList, _ := before.([]any)
	afterList, _ := after.([]any)
	extended := node.Kind == yaml.SequenceNode && len(afterList) > len(beforeList) && same(beforeList, afterList[:len(beforeList)])
	var fresh yaml.Node
	if err := fresh.Encode(after); err != nil {
		return err
	}
	if extended {
		node.Content = append(node.Content, fresh.Content[len(beforeList):]...)
	} else {
		fresh.HeadComment, fresh.LineComment, fresh.FootComment = node.HeadComment, node.LineComment, node.FootComment
		*node = fresh
	}
	return nil
}

// valueNode returns the node that holds a key's value. It first adds the key if the mapping lacks it.
func valueNode(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	value := &yaml.Node{}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}
