package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

// footprint measures the memory and disk space that the namespace's sandboxes and Paddock's components use. It still
// works after Ctrl-C, and leaves out any figure that it cannot read.
func (s *stage) footprint(ctx context.Context, diskBefore float64) (figures []report.Figure) {
	read := func(quantity report.Quantity, value func(context.Context) (float64, error)) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		if value, err := value(ctx); err != nil {
			s.note(fmt.Sprintf("%s was not measured: %v", quantity.Name, err))
		} else {
			figures = append(figures, quantity.Of(value))
		}
	}
	var snapshots []float64
	read(report.SnapshotSize, func(ctx context.Context) (_ float64, err error) {
		snapshots, err = s.snapshotSizes(ctx)
		return medianOf(snapshots, err)
	})
	if len(snapshots) > 0 {
		read(report.DiskEach, func(ctx context.Context) (float64, error) {
			disk, err := s.SnapshotDisk(ctx)
			return (disk - diskBefore) / float64(len(snapshots)), err
		})
	}
	read(report.MemoryEach, func(ctx context.Context) (float64, error) {
		var pods corev1.PodList
		if err := s.Kube.List(ctx, &pods, client.InNamespace(s.namespace)); err != nil {
			return 0, err
		}
		// Leave out pods that are starting or terminating, because they would lower the median.
		settled := slices.DeleteFunc(ownedBySandboxes(pods.Items), func(pod corev1.Pod) bool { return !isReady(&pod) || pod.DeletionTimestamp != nil })
		return medianOf(s.WorkingSets(ctx, settled))
	})
	read(report.Controller, func(ctx context.Context) (float64, error) { return s.Memory(ctx, "controller") })
	read(report.Router, func(ctx context.Context) (float64, error) { return s.Memory(ctx, "router") })
	read(report.NodeAgent, func(ctx context.Context) (float64, error) { return s.Memory(ctx, "node") })
	return figures
}

func medianOf(values []float64, err error) (float64, error) {
	if err != nil {
		return 0, err
	}
	if len(values) == 0 {
		return 0, errors.New("there are no samples")
	}
	return report.Percentile(values, 50), nil
}
