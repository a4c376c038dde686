// Package falco takes alerts from the Falco on this node, and finds the sandbox that each is about.
package falco

import (
	"context"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/alert"
)

// tag marks the rules that are about sandboxes. Falco's stock rules would take a sandbox's every shell for an intrusion.
const tag = "paddock"

// What becomes of a message.
const (
	accepted   = "accepted"
	untagged   = "untagged"
	unknownPod = "unknown_pod"
	malformed  = "malformed"
)

// Intake is where Falco's HTTP and gRPC outputs meet.
type Intake struct {
	pods     client.Reader
	report   func(*corev1.Pod, alert.Match)
	messages *prometheus.CounterVec
}

// NewIntake takes a reader that has only this node's sandbox pods.
func NewIntake(pods client.Reader, report func(*corev1.Pod, alert.Match), registry prometheus.Registerer) *Intake {
	messages := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "paddock_node_falco_messages_total",
		Help: "Messages from Falco, by outcome: accepted, untagged, unknown_pod or malformed.",
	}, []string{"outcome"})
	for _, outcome := range []string{accepted, untagged, unknownPod, malformed} {
		messages.WithLabelValues(outcome)
	}
	registry.MustRegister(messages)
	return &Intake{pods, report, messages}
}

func (in *Intake) take(ctx context.Context, match alert.Match) (outcome string) {
	defer func() { in.messages.WithLabelValues(outcome).Inc() }()
	if match.Rule == "" || match.Priority.Rank() < 0 {
		return malformed
	}
	if !slices.Contains(match.Tags, tag) {
		return untagged
	}
	var pods corev1.PodList
	_ = in.pods.List(ctx, &pods, client.UnsafeDisableDeepCopy) // A cache fails only at shutdown.
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return names(match.Fields, &pod) })
	if i < 0 {
		return unknownPod
	}
	match.Source = v1alpha1.SourceFalco
	in.report(&pods.Items[i], match)
	return accepted
}

// names goes by UID or container, never by name: a pod's successor has its name.
// Falco may know only the container at first.
func names(fields map[string]string, pod *corev1.Pod) bool {
	if uid := fields["k8s.pod.uid"]; uid != "" {
		return uid == string(pod.UID)
	}
	const shortID = 12
	id := fields["container.id"]
	return len(id) >= shortID && slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(container corev1.ContainerStatus) bool { return strings.Contains(container.ContainerID, "://"+id) })
}
