package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// memoryStats is the part of the kubelet's summary that is about one pod's memory.
type memoryStats struct {
	Time            time.Time
	WorkingSetBytes int64
}

// WorkingSet returns a pod's memory in MiB, from a sample that its kubelet takes after the call begins.
func (c *Cluster) WorkingSet(ctx context.Context, namespace, name string) (float64, error) {
	pod, err := c.Clientset.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	// The kubelet's clock may differ from ours, so wait for a sample that is newer than the first one that we see.
	var first, latest memoryStats
	err = wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, true, func(ctx context.Context) (bool, error) {
		memory, err := c.podMemory(ctx, pod.Spec.NodeName)
		if latest = memory[pod.UID]; first.Time.IsZero() {
			first = latest
		}
		return latest.Time.After(first.Time) && latest.WorkingSetBytes > 0, err
	})
	if err != nil {
		return 0, fmt.Errorf("read the stats of %s from the kubelet of %s, which takes get on nodes/proxy: %w", name, pod.Spec.NodeName, err)
	}
	return float64(latest.WorkingSetBytes) / (1 << 20), nil
}

// WorkingSets returns the memory of each pod, in MiB. It leaves out pods that the kubelet has not sampled yet.
func (c *Cluster) WorkingSets(ctx context.Context, pods []corev1.Pod) (sizes []float64, err error) {
	byNode := map[string]map[types.UID]memoryStats{}
	for _, pod := range pods {
		node := pod.Spec.NodeName
		if node != "" && byNode[node] == nil {
			if byNode[node], err = c.podMemory(ctx, node); err != nil {
				return nil, fmt.Errorf("read the stats of the kubelet of %s: %w", node, err)
			}
		}
		if size := byNode[node][pod.UID].WorkingSetBytes; size > 0 {
			sizes = append(sizes, float64(size)/(1<<20))
		}
	}
	return sizes, nil
}

// podMemory returns a kubelet's latest sample of each of its pods.
func (c *Cluster) podMemory(ctx context.Context, node string) (map[types.UID]memoryStats, error) {
	page, err := c.Clientset.CoreV1().RESTClient().Get().Resource("nodes").Name(node).
		SubResource("proxy").Suffix("stats/summary").Param("only_cpu_and_memory", "true").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var summary struct {
		Pods []struct {
			PodRef struct{ UID types.UID }
			Memory memoryStats
		}
	}
	err = json.Unmarshal(page, &summary)
	memory := map[types.UID]memoryStats{}
	for _, pod := range summary.Pods {
		memory[pod.PodRef.UID] = pod.Memory
	}
	return memory, err
}
