package doctor

import (
	"context"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// checkFiles checks that each node's agent has published its advert (a Lease) and has received a certificate from the
// controller. The agent needs that certificate to call a guest and save its files.
func (e *exam) checkFiles(ctx context.Context) (string, error) {
	if !e.settings.FileSleep {
		e.add(Warning, "Files are not saved, so idle sandboxes stay awake and an evicted one loses its files.", "Set global.sleep.files=true.")
		return "", nil
	}
	if len(e.nodes) == 0 {
		e.add(Skipped, "No node takes sandboxes.", "")
		return "", nil
	}
	var leases coordinationv1.LeaseList
	if err := e.Kube.List(ctx, &leases, client.InNamespace(e.Router.Namespace)); err != nil {
		return "", err
	}
	lacking := maps.Clone(e.nodes)
	for _, lease := range leases.Items {
		if node, _, ok := sleepwire.ReadAdvert(&lease); ok && lease.Annotations[sleepwire.AnnotationCertificate] != "" {
			delete(lacking, node)
		}
	}
	if len(lacking) > 0 {
		e.add(Warning, "Files cannot be saved on "+some(slices.Sorted(maps.Keys(lacking)))+": no node agent has registered there.",
			"Check node.nodeSelector and node.tolerations, and see: kubectl -n "+e.Router.Namespace+" describe daemonset paddock-node")
	}
	return "Files can be saved on every node that takes sandboxes.", nil
}

func (e *exam) checkSleep(ctx context.Context) (string, error) {
	if !e.settings.MemorySleep {
		return "Memory sleep is off, so processes cannot be saved.", nil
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
		e.add(Warning, "Memory sleep is on, but no node has the label "+api.LabelMemorySleep+"=true, so processes cannot be saved.",
			"Put runsc behind Paddock's wrapper and label those nodes, as docs/sleep.md says, or set global.sleep.memory=false.")
		return "", nil
	}
	return "Memory sleep is on, and these nodes are labelled for it: " + some(names) + ".", nil
}

// checkSavable reports the Savable condition that the controller has set on each test sandbox.
func (e *exam) checkSavable(ctx context.Context) (string, error) {
	var filesOnly []string
	var why string
	for _, p := range e.probes {
		var sandbox agents.Sandbox
		if err := e.Kube.Get(ctx, client.ObjectKey{Namespace: e.probeNamespace, Name: p.sandbox.Name()}, &sandbox); err != nil {
			return "", err
		}
		switch savable := sandboxstate.Condition(sandbox.Status.Conditions, api.ConditionSavable); savable.Reason {
		case api.ReasonMemory:
		case api.ReasonFiles:
			filesOnly, why = append(filesOnly, p.node), savable.Message
		default:
			e.addFor(p.node, Warning, "The sandbox's files would not be saved. "+savable.Message, "See what each level needs in docs/sleep.md.")
		}
	}
	if len(filesOnly) > 0 {
		return e.onEach("a sandbox's files can be saved. Its memory cannot on " + some(filesOnly) + ". " + why), nil
	}
	return e.onEach("a sandbox's files and memory can be saved."), nil
}
