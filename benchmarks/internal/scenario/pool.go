package scenario

import (
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/cluster"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

const warmPool, templateName = "warm", "template"

// idle returns a template whose pods run only the pause image.
func (s *stage) idle() *extensions.SandboxTemplate {
	pod := corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(1)),
		SecurityContext:               &corev1.PodSecurityContext{RunAsNonRoot: new(true), RunAsUser: new(int64(1000))},
		Containers: []corev1.Container{{
			Name: "main", Image: s.options.PauseImage, ImagePullPolicy: corev1.PullIfNotPresent,
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
	if s.options.RuntimeClass != "" {
		pod.RuntimeClassName = &s.options.RuntimeClass
	}
	if s.nodes == report.Simulated {
		pod.NodeSelector = map[string]string{cluster.SimulatedLabel: cluster.SimulatedValue}
		pod.Tolerations = []corev1.Toleration{{Key: cluster.SimulatedTaint, Operator: corev1.TolerationOpExists}}
	}
	template := &extensions.SandboxTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: templateName}}
	template.Spec.PodTemplate.Spec = pod
	return template
}

// withGuest returns a template whose pods have the guest, and so can run commands.
func (s *stage) withGuest() *extensions.SandboxTemplate {
	template := s.idle()
	template.Annotations = map[string]string{api.AnnotationGuest: api.GuestInject, api.AnnotationEntrypoint: api.EntrypointSkip}
	template.Spec.PodTemplate.Spec.Containers[0].Image = s.options.ShellImage
	return template
}

// withMemorySleep returns a template whose pods have the guest and run on nodes that support memory sleep.
func (s *stage) withMemorySleep() *extensions.SandboxTemplate {
	template := s.withGuest()
	template.Spec.PodTemplate.Spec.NodeSelector = map[string]string{api.LabelMemorySleep: "true"}
	return template
}

// fill creates the template and its pool, and returns how long the pool took to report itself full. Before it returns,
// it also waits for writes to the API server to stop.
func (s *stage) fill(ctx context.Context, template *extensions.SandboxTemplate, size int) (time.Duration, error) {
	if s.options.Floor {
		return 0, nil
	}
	if err := s.Kube.Create(ctx, template); err != nil {
		return 0, err
	}
	began := time.Now()
	if err := s.createPool(ctx, warmPool, size); err != nil {
		return 0, err
	}
	if err := s.awaitFull(ctx); err != nil {
		return 0, err
	}
	took := time.Since(began)
	_, err := s.rest(ctx)
	return took, err
}

func (s *stage) createPool(ctx context.Context, name string, size int) error {
	return s.Kube.Create(ctx, s.newPool(name, templateName, size))
}

func (s *stage) newPool(name, template string, size int) *extensions.SandboxWarmPool {
	return &extensions.SandboxWarmPool{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name},
		Spec:       extensions.SandboxWarmPoolSpec{Replicas: new(int32(size)), SandboxTemplateRef: extensions.Reference{Name: template}},
	}
}

// createOwnPool creates a pool and a template with the same name. If ceiling is above size, the pool autoscales between
// the two.
func (s *stage) createOwnPool(ctx context.Context, name string, template *extensions.SandboxTemplate, size, ceiling int) error {
	template.Name = name
	pool := s.newPool(name, name, size)
	if ceiling > size {
		pool.Annotations = map[string]string{api.AnnotationMaxReplicas: strconv.Itoa(ceiling)}
	}
	if err := s.Kube.Create(ctx, template); err != nil {
		return err
	}
	return s.Kube.Create(ctx, pool)
}

// readySpares returns the names of a pool's Ready spares. It reads the Sandboxes, because the pool's status may lag.
func (s *stage) readySpares(ctx context.Context, pool string) (names []string, err error) {
	var sandboxes agents.SandboxList
	err = s.watched.List(ctx, &sandboxes, client.UnsafeDisableDeepCopy)
	for i := range sandboxes.Items {
		sandbox := &sandboxes.Items[i]
		if controllerName(sandbox, "SandboxWarmPool") == pool && sandbox.DeletionTimestamp == nil &&
			meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionReady) {
			names = append(names, sandbox.Name)
		}
	}
	return names, err
}

func (s *stage) pool(ctx context.Context) (pool extensions.SandboxWarmPool, err error) {
	err = s.watched.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: warmPool}, &pool)
	return pool, err
}

func (s *stage) awaitFull(ctx context.Context) error {
	if s.options.Floor {
		return nil
	}
	what := fmt.Sprintf("the pool to fill (see `kubectl get sandboxes,events -n %s` during a run)", s.namespace)
	return await(ctx, what, 20*time.Millisecond, func(ctx context.Context) (bool, error) {
		pool, err := s.pool(ctx)
		return err == nil && pool.Status.ReadyReplicas >= *pool.Spec.Replicas, client.IgnoreNotFound(err)
	})
}
