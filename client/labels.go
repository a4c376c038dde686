package client

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/api"
)

// maxLabels keeps listings and the controller's cache small.
const maxLabels = 64

func checkLabels(labels map[string]string) error {
	const form = "up to 63 letters, digits and inner hyphens, underscores and dots"
	if len(labels) > maxLabels {
		return fmt.Errorf("a sandbox takes at most %d labels, not %d", maxLabels, len(labels))
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch {
		case api.IsReserved(key):
			return fmt.Errorf("the label %.80q is one of Paddock's own; choose a key with another prefix, or none", key)
		case len(validation.IsQualifiedName(key)) > 0:
			return fmt.Errorf("the label key %.80q must be %s, with or without a prefix such as example.com/", key, form)
		case len(validation.IsValidLabelValue(labels[key])) > 0:
			return fmt.Errorf("the value %.80q of the label %s must be %s", labels[key], key, form)
		}
	}
	return nil
}

// newLabels returns those of a new claim or fork.
func newLabels(chosen map[string]string) map[string]string {
	labels := map[string]string{api.LabelCreatedBy: createdBy}
	maps.Copy(labels, chosen)
	return labels
}

// chosenLabels leaves out those that Paddock sets.
func chosenLabels(labels map[string]string) map[string]string {
	chosen := maps.Clone(labels)
	maps.DeleteFunc(chosen, func(key, _ string) bool { return api.IsReserved(key) })
	return chosen
}
