package tenant

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// unorderedLists names the list fields that are merged as sets, by adding and removing entries. Other lists are merged
// by position.
var unorderedLists = []string{"domains", "services", "egress", "env"}

// merge is a three-way merge. It applies the difference between the chart's output before and after a change to the
// live value, and keeps the rest of the live value. field is the map key under which the three values are stored.
func merge(field string, live, before, after any) any {
	if same(before, after) {
		return live
	}
	switch after := after.(type) {
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		beforeMap, _ := before.(map[string]any)
		return mergeMaps(liveMap, beforeMap, after)
	case []any:
		liveList, _ := live.([]any)
		beforeList, _ := before.([]any)
		if slices.Contains(unorderedLists, field) {
			return mergeSets(liveList, beforeList, after)
		}
		if len(beforeList) != len(after) || len(liveList) < len(after) {
			return after
		}
		merged := slices.Clone(liveList)
		for i := range after {
			merged[i] = merge("", liveList[i], beforeList[i], after[i])
		}
		return merged
	default:
		return after
	}
}

func mergeMaps(live, before, after map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, live)
	for key := range before {
		if _, stays := after[key]; !stays {
			delete(merged, key)
		}
	}
	for key, value := range after {
		if !same(before[key], value) {
			merged[key] = merge(key, live[key], before[key], value)
		}
	}
	return merged
}

func mergeSets(live, before, after []any) []any {
	merged := slices.DeleteFunc(slices.Clone(live), func(entry any) bool { return has(before, entry) && !has(after, entry) })
	for _, entry := range after {
		if !has(before, entry) && !has(merged, entry) {
			merged = append(merged, entry)
		}
	}
	return merged
}

// same compares as JSON, because the API server's client and the chart give numbers different types.
func same(a, b any) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return string(first) == string(second)
}

// keepsEditedRule reports whether a change removes an egress rule that someone has edited in the live NetworkPolicy.
// The merge would not recognise the edited rule, and would silently leave it open.
func keepsEditedRule(live *unstructured.Unstructured, c change) bool {
	rules := func(policy *unstructured.Unstructured) []any {
		list, _, _ := unstructured.NestedFieldNoCopy(policy.Object, "spec", "egress")
		rules, _ := list.([]any)
		return rules
	}
	return slices.ContainsFunc(rules(c.before), func(rule any) bool { return !has(rules(c.after), rule) && !has(rules(live), rule) })
}

// editedDomain returns a domain that a change closes, but whose entry in the live SandboxPolicy has gained settings such
// as secrets. The merge would not recognise that entry, and would silently leave the domain open. Entries with ports of
// their own are not the chart's to close.
func editedDomain(live *unstructured.Unstructured, c change) (name string, found bool) {
	domains := func(policy *unstructured.Unstructured) []any {
		list, _, _ := unstructured.NestedFieldNoCopy(policy.Object, "spec", "egress", "domains")
		domains, _ := list.([]any)
		return domains
	}
	for _, entry := range domains(live) {
		domain, _ := entry.(map[string]any)
		plain := map[string]any{"name": domain["name"]}
		if domain["ports"] == nil && !same(domain, plain) && has(domains(c.before), plain) && !has(domains(c.after), plain) {
			name, _ = domain["name"].(string)
			return name, true
		}
	}
	return "", false
}

func has(list []any, entry any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return same(entry, other) })
}
