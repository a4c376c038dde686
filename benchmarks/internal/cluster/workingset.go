package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// The kubelet's clock may not be ours, so a new sample is one that follows the first we see.
	var first, latest memoryStats
	err = wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, true, func(ctx context.Context) (bool, error) {
		page, err := c.Clientset.CoreV1().RESTClient().Get().Resource("nodes").Name(pod.Spec.NodeName).
			SubResource("proxy").Suffix("stats/summary").Param("only_cpu_and_memory", "true").DoRaw(ctx)
		if err != nil {
			return false, err
		}
		if latest, err = podMemory(page, string(pod.UID)); first.Time.IsZero() {
			first = latest
		}
		return latest.Time.After(first.Time) && latest.WorkingSetBytes > 0, err
	})
	if err != nil {
		return 0, fmt.Errorf("read the stats of %s from the kubelet of %s, which takes get on nodes/proxy: %w", name, pod.Spec.NodeName, err)
	}
	return float64(latest.WorkingSetBytes) / (1 << 20), nil
}

// podMemory returns zeros for a pod that the summary doesn't have yet.
func podMemory(page []byte, uid string) (memoryStats, error) {
	var summary struct {
		Pods []struct {
			PodRef struct{ UID string }
			Memory memoryStats
		}
	}
	err := json.Unmarshal(page, &summary)
	for _, pod := range summary.Pods {
		if pod.PodRef.UID == uid {
			return pod.Memory, err
		}
	}
	return memoryStats{}, err
}
