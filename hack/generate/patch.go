package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type patch struct {
	Target target `json:"target"`
	Patch  string `json:"patch"`
}

type target struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func targetOf(object *unstructured.Unstructured) target {
	return target{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// patchBetween returns the kustomize patch that turns before into after. If after is nil, the patch deletes the object.
func patchBetween(before, after *unstructured.Unstructured) (_ patch, changed bool) {
	p := patch{Target: targetOf(before)}
	if after == nil {
		p.Patch = fmt.Sprintf("{$patch: delete, apiVersion: %s, kind: %s, metadata: {name: %s}}", before.GetAPIVersion(), before.GetKind(), before.GetName())
	} else {
		p.Patch = operations("", before.Object, after.Object)
	}
	return p, p.Patch != ""
}

// operations returns the JSON patch operations that turn before into after. Each replace is preceded by a test of the
// old value, so that combining two layers which change the same field fails the kustomize build.
func operations(path string, before, after any) (text string) {
	if reflect.DeepEqual(before, after) {
		return ""
	}
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, _ := before.([]any)
	newList, _ := after.([]any)
	switch {
	case before == nil:
		return operation("add", path, after)
	case after == nil:
		return fmt.Sprintf("- {op: remove, path: %q}\n", path)
	case wasMap && isMap:
		keys := maps.Clone(oldMap)
		maps.Copy(keys, newMap)
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			text += operations(path+"/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(key), oldMap[key], newMap[key])
		}
		return text
	case len(oldList) > 0 && len(oldList) == len(newList):
		for i := range oldList {
			text += operations(path+"/"+strconv.Itoa(i), oldList[i], newList[i])
		}
		return text
	// The next two cases append to a list, or remove from its start, without replacing the whole list. A layer that
	// does one can then be combined with a layer that does the other.
	case len(oldList) > 0 && len(oldList) < len(newList) && reflect.DeepEqual(oldList, newList[:len(oldList)]):
		for _, item := range newList[len(oldList):] {
			text += operation("add", path+"/-", item)
		}
		return text
	case len(newList) > 0 && len(newList) < len(oldList) && reflect.DeepEqual(newList, oldList[len(oldList)-len(newList):]):
		for _, item := range oldList[:len(oldList)-len(newList)] {
			text += operation("test", path+"/0", item) + operations(path+"/0", item, nil)
		}
		return text
	default:
		return operation("test", path, before) + operation("replace", path, after)
	}
}

func operation(op, path string, value any) string {
	text, _ := json.Marshal(value) // The value was parsed from YAML, so marshalling it cannot fail.
	return fmt.Sprintf("- {op: %s, path: %q, value: %s}\n", op, path, text)
}
