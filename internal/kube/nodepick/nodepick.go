// Package nodepick chooses the nodes that doctor and the conformance suite test, and pins a pod to one of them.
package nodepick

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// DefaultLimit is how many nodes are tried unless the operator asks for more.
const DefaultLimit = 20

// poolLabels name a node's pool or kind of machine. Nodes that are set up differently usually differ in one.
var poolLabels = []string{
	corev1.LabelInstanceTypeStable, "cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool", "kubernetes.azure.com/agentpool",
}

// For returns the nodes that can run pods of a RuntimeClass. A nil class means the nodes' default runtime.
func For(nodes []corev1.Node, class *nodev1.RuntimeClass) []corev1.Node {
	var scheduling nodev1.Scheduling
	if class != nil && class.Scheduling != nil {
		scheduling = *class.Scheduling
	}
	repels := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!slices.ContainsFunc(scheduling.Tolerations, func(t corev1.Toleration) bool {
				return t.ToleratesTaint(logr.Discard(), &taint, false)
			})
	}
	// A node that is cordoned or not ready has a taint that says so.
	return slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
		return node.Labels[corev1.LabelOSStable] == "windows" || slices.ContainsFunc(node.Spec.Taints, repels) ||
			!labels.SelectorFromSet(scheduling.NodeSelector).Matches(labels.Set(node.Labels))
	})
}

// Sample returns the names of up to limit nodes, in order. It takes from each kind of node in turn, and at random
// within a kind, so that repeated runs come to cover them all.
func Sample(nodes []corev1.Node, limit int) []string {
	byKind := map[string][]string{}
	for _, i := range rand.Perm(len(nodes)) {
		byKind[kindOf(nodes[i])] = append(byKind[kindOf(nodes[i])], nodes[i].Name)
	}
	var chosen []string
	kinds, limit := slices.Collect(maps.Values(byKind)), min(limit, len(nodes))
	for round := 0; len(chosen) < limit; round++ {
		for _, names := range kinds {
			if round < len(names) && len(chosen) < limit {
				chosen = append(chosen, names[round])
			}
		}
	}
	slices.Sort(chosen)
	return chosen
}

func kindOf(node corev1.Node) string {
	info := node.Status.NodeInfo
	traits := []string{info.Architecture, info.OSImage, info.KernelVersion, info.ContainerRuntimeVersion, info.KubeletVersion}
	for _, label := range poolLabels {
		traits = append(traits, node.Labels[label])
	}
	return fmt.Sprintf("%q", traits)
}

// Affinity returns a node affinity that pins a pod to one node, or nil if node is empty. It is used instead of
// spec.nodeName because the scheduler waits for room on a full node, whereas the kubelet would reject the pod.
func Affinity(node string) *corev1.Affinity {
	if node == "" {
		return nil
	}
	name := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{name}}},
	}}}
}
