package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
)

func (e *exam) checkSleep(ctx context.Context) (string, error) {
	if !e.settings.MemorySleep {
		return "Memory sleep is off, so a sandbox that sleeps keeps only its volumes.", nil
	}
	var nodes corev1.NodeList
	if err := e.Kube.List(ctx, &nodes, client.MatchingLabels{api.LabelMemorySleep: "true"}); err != nil {
		return "", err
	}
	var names []string
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	if len(names) == 0 {
		e.add(Warning, "Memory sleep is on, but no node has the label "+api.LabelMemorySleep+"=true, so sandboxes keep only their volumes and cannot fork.",
			"Put runsc behind Paddock's wrapper and label those nodes, as docs/sleep.md says, or set global.sleep.memory=false.")
		return "", nil
	}
	return "Memory sleep is on, and these nodes are labelled for it: " + some(names) + ".", nil
}
