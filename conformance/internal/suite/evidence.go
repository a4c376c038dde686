package suite

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
)

// Limits on a failure's evidence.
const (
	maxEvents = 30
	maxPods   = 8
	// maxSystemPods is larger, because the node agents are listed before the routers.
	maxSystemPods = 64
	maxLogLines   = 15
	maxLine       = 500
)

// gatherEvidence adds the events, conditions and logs of the case's namespaces, and what
// the controller and the router logged about them.
func (t *T) gatherEvidence() {
	namespaces := slices.Concat(t.owned, slices.Compact(slices.Sorted(slices.Values(t.borrowed))))
	if len(namespaces) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(t.runner.ctx, requestTimeout)
	defer cancel()
	for _, namespace := range namespaces {
		t.failure.Events = append(t.failure.Events, t.events(ctx, namespace)...)
		t.failure.Logs = append(t.failure.Logs, t.conditions(ctx, namespace)...)
		t.failure.Logs = append(t.failure.Logs, t.logs(ctx, namespace, maxPods, maxLogLines, regexp.MustCompile("."))...)
	}
	ours := regexp.MustCompile(`\b(` + strings.Join(namespaces, "|") + `)\b`)
	t.failure.Logs = append(t.failure.Logs, t.logs(ctx, t.Cluster.SystemNamespace, maxSystemPods, 2000, ours)...)
}

func (t *T) events(ctx context.Context, namespace string) []string {
	events, err := t.Cluster.Clientset.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return []string{"could not be read: " + err.Error()}
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var lines []string
	for _, e := range last(events.Items, maxEvents) {
		lines = append(lines, clip(fmt.Sprintf("%s %s %s %s/%s: %s",
			e.CreationTimestamp.UTC().Format(time.TimeOnly), e.Type, e.Reason, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Message), maxLine))
	}
	return lines
}

// conditions returns a line for each condition of the namespace's first few Sandboxes.
func (t *T) conditions(ctx context.Context, namespace string) []string {
	var list agents.SandboxList
	if err := t.Cluster.Kube.List(ctx, &list, client.InNamespace(namespace), client.Limit(maxPods)); err != nil {
		return []string{"the Sandboxes could not be read: " + err.Error()}
	}
	var lines []string
	for _, sandbox := range list.Items {
		for _, c := range sandbox.Status.Conditions {
			line := fmt.Sprintf("Sandbox %s: %s=%s %s: %s", sandbox.Name, c.Type, c.Status, c.Reason, c.Message)
			lines = append(lines, clip(line, maxLine))
		}
	}
	return lines
}

// logs returns the last matching lines among the tail of each pod's first container.
func (t *T) logs(ctx context.Context, namespace string, limit, tail int64, match *regexp.Regexp) []string {
	pods := t.Cluster.Clientset.CoreV1().Pods(namespace)
	list, err := pods.List(ctx, metav1.ListOptions{Limit: limit})
	if err != nil {
		return []string{"could not be read: " + err.Error()}
	}
	var lines []string
	for _, pod := range list.Items {
		options := &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, TailLines: &tail, LimitBytes: new(int64(2 << 20))}
		text, err := pods.GetLogs(pod.Name, options).DoRaw(ctx)
		if err != nil {
			continue // A pod that never started has only events.
		}
		matching := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return !match.MatchString(line) })
		for _, line := range last(matching, maxLogLines) {
			lines = append(lines, clip(pod.Name+": "+line, maxLine))
		}
	}
	return lines
}

func last[V any](values []V, n int) []V { return values[max(0, len(values)-n):] }
