//go:build linux

package agent

import (
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
)

const maxMessage = 1000

// usable reports whether the scheduler sends sandboxes to a node.
func usable(node *corev1.Node) bool { return node.Labels[api.LabelGVisor] == "true" }

// report writes the installer's state on the Node, and whether sandboxes may go there.
func (a *Agent) report(ctx context.Context, node *corev1.Node, state, message string, takesSandboxes bool) error {
	changed := node.DeepCopy()
	set(&changed.Labels, api.LabelInstaller, state)
	set(&changed.Annotations, api.AnnotationInstaller, strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""))
	set(&changed.Labels, api.LabelGVisor, trueIf(takesSandboxes))
	// Change the memory sleep label only if the installer's gVisor is or was in use. On a node that got gVisor in
	// another way, the operator owns that label.
	if takesSandboxes || usable(node) {
		set(&changed.Labels, api.LabelMemorySleep, trueIf(takesSandboxes && a.MemorySleep))
	}
	if maps.Equal(changed.Labels, node.Labels) && maps.Equal(changed.Annotations, node.Annotations) {
		return nil
	}
	if err := a.kube.Patch(ctx, changed, client.MergeFrom(node)); err != nil {
		return err
	}
	*node = *changed
	return nil
}

func trueIf(condition bool) string {
	if condition {
		return "true"
	}
	return ""
}

// set sets a key in a map of labels or annotations. An empty value deletes the key.
func set(keys *map[string]string, key, value string) {
	if *keys == nil {
		*keys = map[string]string{}
	}
	if (*keys)[key] = value; value == "" {
		delete(*keys, key)
	}
}
