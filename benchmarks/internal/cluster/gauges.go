package cluster

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// Writes returns how many write requests the API server has received for Sandboxes, claims, templates and warm pools,
// including those that it refused.
func (c *Cluster) Writes(ctx context.Context) (float64, error) {
	page, err := c.Clientset.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return 0, fmt.Errorf("read the API server's /metrics: %w", err)
	}
	samples, err := samplesOf(page, "apiserver_request_total")
	var writes float64
	for _, sample := range samples {
		if strings.HasSuffix(string(sample.Metric["group"]), agents.GroupVersion.Group) &&
			!slices.Contains([]model.LabelValue{"GET", "LIST", "WATCH"}, sample.Metric["verb"]) {
			writes += float64(sample.Value)
		}
	}
	return writes, err
}

// Memory returns the resident memory, in MiB, of the largest replica of one of Paddock's parts.
func (c *Cluster) Memory(ctx context.Context, component string) (float64, error) {
	values, err := c.gauge(ctx, component, "process_resident_memory_bytes")
	if err != nil {
		return 0, err
	}
	return slices.Max(values) / (1 << 20), nil
}

// SnapshotDisk returns the disk space, in MiB, that snapshots take on all nodes together.
func (c *Cluster) SnapshotDisk(ctx context.Context) (total float64, err error) {
	values, err := c.gauge(ctx, "node", "paddock_node_snapshot_disk_bytes")
	for _, value := range values {
		total += value / (1 << 20)
	}
	return total, err
}

// gauge returns a metric's value from each running replica of a Paddock component. It fails if there is no replica.
func (c *Cluster) gauge(ctx context.Context, component, name string) (values []float64, err error) {
	pods := c.Clientset.CoreV1().Pods(c.SystemNamespace)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: api.LabelComponent + "=" + component, FieldSelector: "status.phase=Running"})
	if err != nil {
		return nil, err
	}
	for _, pod := range list.Items {
		if slices.Contains(c.simulatedNodes, pod.Spec.NodeName) {
			continue // Nothing listens at the address of a simulated pod.
		}
		page, err := pods.ProxyGet("http", pod.Name, metricsPort(&pod), "/metrics", nil).DoRaw(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the metrics of %s: %w", pod.Name, err)
		}
		samples, err := samplesOf(page, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pod.Name, err)
		}
		values = append(values, float64(samples[0].Value))
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("no %s is running in %s", component, c.SystemNamespace)
	}
	return values, nil
}

func metricsPort(pod *corev1.Pod) string {
	for _, port := range pod.Spec.Containers[0].Ports {
		if port.Name == "metrics" {
			return fmt.Sprint(port.ContainerPort)
		}
	}
	return ""
}

// samplesOf returns a metric's samples from a page of Prometheus metrics. It fails if the page lacks the metric.
func samplesOf(page []byte, name string) (model.Vector, error) {
	// Parse only the metric's own lines. The API server's page is megabytes long, and parsing all of it would disturb
	// the measurements on a small machine.
	var wanted bytes.Buffer
	for line := range bytes.Lines(page) {
		if bytes.HasPrefix(line, []byte(name)) {
			wanted.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return nil, err
	}
	if families[name] == nil {
		return nil, fmt.Errorf("there is no metric %s", name)
	}
	return expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families[name])
}
