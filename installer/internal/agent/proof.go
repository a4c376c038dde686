//go:build linux

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
)

// proofComponent is the component label of the test pods. A DaemonSet runs one in gVisor on each node whose installer
// state is "proving". This way the installer needs no permission to create pods, which would let an attacker who takes
// over a node run a pod under the service account of any Paddock component.
const proofComponent = "installer-proof"

// prove waits until a pod that started after the change is Ready in gVisor.
func (a *Agent) prove(ctx context.Context, node *corev1.Node) error {
	limited, cancel := context.WithTimeout(ctx, a.ProofTimeout)
	defer cancel()
	var earlier []types.UID
	why := errors.New("its pod did not come; see the DaemonSet paddock-installer-proof")
	for ; limited.Err() == nil; sleep(limited, time.Second) {
		// Retry after errors, because restarting k3s also stops the API server for a while.
		var pods corev1.PodList
		if a.kube.List(limited, &pods, client.InNamespace(a.Namespace), client.MatchingLabels{api.LabelComponent: proofComponent},
			client.MatchingFields{"spec.nodeName": a.Node}) != nil {
			continue
		}
		if node.Labels[api.LabelInstaller] != api.InstallerProving {
			for _, pod := range pods.Items {
				earlier = append(earlier, pod.UID)
			}
			_ = a.report(limited, node, api.InstallerProving, "", usable(node))
			continue
		}
		for _, pod := range pods.Items {
			if slices.Contains(earlier, pod.UID) {
				continue
			}
			if len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready {
				return nil
			}
			why = cmp.Or(a.lastWarning(limited, &pod), why)
		}
	}
	return fmt.Errorf("no pod started in gVisor within %s: %w", a.ProofTimeout, why)
}

func (a *Agent) lastWarning(ctx context.Context, pod *corev1.Pod) error {
	var events corev1.EventList
	err := a.kube.List(ctx, &events, client.InNamespace(a.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning})
	if err != nil || len(events.Items) == 0 {
		return nil
	}
	return errors.New(slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message)
}
