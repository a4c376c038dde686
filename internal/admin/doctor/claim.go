package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/nodepick"
)

const probeName = "paddock-doctor"

// hopeless lists the Stuck reasons that do not go away with time, so doctor stops waiting for such a claim.
var hopeless = []string{api.ReasonFenceCheckFailed, api.ReasonImageUnavailable, api.ReasonRuntimeClassMissing, api.ReasonStartFailed}

// probe is a test sandbox on one node, with the results of inspecting it from inside.
type probe struct {
	// node is the sandbox's node. If the cluster has no suitable node yet, it is empty until the pod is scheduled.
	node    string
	sandbox *sdk.Sandbox
	inside

	// stuck is the reason of the claim's latest Stuck condition.
	stuck string
	took  time.Duration
}

// atOnce calls do for each probe, a few at a time, and returns the errors in the order of the probes.
func atOnce(probes []*probe, do func(int, *probe) error) []error {
	var group errgroup.Group
	group.SetLimit(8)
	errs := make([]error, len(probes))
	for i, p := range probes {
		group.Go(func() error {
			errs[i] = do(i, p)
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

func (e *exam) checkClaim(ctx context.Context) (string, error) {
	if err := e.createProbeNamespace(ctx); err != nil {
		return "", err
	}
	var probes []*probe
	for _, node := range nodepick.Sample(e.defaultNodes, e.MaxNodes) {
		probes = append(probes, &probe{node: node})
	}
	if len(probes) == 0 {
		probes = []*probe{{}} // Try anyway, because an autoscaler may add a node.
	}
	var slowest time.Duration
	for i, err := range atOnce(probes, func(i int, p *probe) error { return e.start(ctx, p, fmt.Sprint(probeName, "-", i)) }) {
		if p := probes[i]; err == nil {
			e.probes, slowest = append(e.probes, p), max(slowest, p.took)
		} else if ctx.Err() == nil {
			e.explain(p, err)
		}
	}
	coverage := counted(len(probes))
	if len(probes) < len(e.defaultNodes) {
		coverage = "a sample of " + coverage
		e.add(Skipped, fmt.Sprintf("%d of %d nodes got no sandbox. Raise --max-nodes to try them all.", len(e.defaultNodes)-len(probes), len(e.defaultNodes)), "")
	}
	if len(e.probes) == 0 && e.report.Healthy && ctx.Err() == nil {
		e.add(Failed, "No node had room for a sandbox.", "See the scheduler's reasons above.")
	}
	if len(e.probes) == len(probes) {
		e.add(OK, fmt.Sprintf("On %s, a cold claim was Ready within %.1f s and ran a command through the router.", coverage, slowest.Seconds()), "")
	}
	return "", nil
}

func (e *exam) start(ctx context.Context, p *probe, name string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	template := e.probeTemplate(e.probeNamespace, name, p.node)
	if err := errors.Join(e.Kube.Create(ctx, template), e.Kube.Create(ctx, &extensions.SandboxWarmPool{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.probeNamespace, Name: name},
		Spec:       extensions.SandboxWarmPoolSpec{Replicas: new(int32(0)), SandboxTemplateRef: extensions.Reference{Name: name}},
	})); err != nil {
		return err
	}
	began := time.Now()
	p.sandbox, err = e.SDK.Claim(ctx, sdk.ClaimOptions{Namespace: e.probeNamespace, Pool: name, Name: name, Progress: func(sdk.ClaimStatus) {
		if p.stuck = cmp.Or(e.stuckReason(ctx, name), p.stuck); slices.Contains(hopeless, p.stuck) {
			cancel()
		}
	}})
	if p.took = time.Since(began); err != nil {
		return err
	}
	return e.lookInside(ctx, p)
}

func (e *exam) explain(p *probe, err error) {
	failure, unready := errors.AsType[*sdk.ClaimError](err)
	if unready && slices.Contains(hopeless, p.stuck) {
		failure.Err = nil
	}
	switch {
	case p.sandbox != nil:
		e.addFor(p.node, Failed, "A claim was served, but its command failed: "+err.Error(),
			"Check that the router can reach sandboxes, and that the guest's image is of this CLI's version or later.")
	case !unready:
		e.addFor(p.node, Failed, "No claim could be made: "+err.Error(), "Mend any failure above, and run doctor with an administrator's rights.")
	case p.stuck == api.ReasonFenceCheckFailed:
		e.addFor(p.node, Failed, "The claim got "+failure.Error(), e.fixUnreachableEgress(fixFence+" Check too that egress is ready."))
	case p.stuck == api.ReasonUnschedulable && len(e.defaultNodes) > 1:
		e.addFor(p.node, Warning, "It has no room for a sandbox, and was not tried. The claim got "+failure.Error(), "Run doctor again when it has.")
	default:
		e.addFor(p.node, Failed, "The claim got "+failure.Error(), "See the cause in docs/troubleshooting.md. If nodes are slow to come or to pull images, raise --timeout.")
	}
}

func (e *exam) stuckReason(ctx context.Context, name string) string {
	var claim extensions.SandboxClaim
	if e.Kube.Get(ctx, client.ObjectKey{Namespace: e.probeNamespace, Name: name}, &claim) == nil {
		if stuck := meta.FindStatusCondition(claim.Status.Conditions, api.ConditionStuck); stuck != nil {
			return stuck.Reason
		}
	}
	return ""
}

func (e *exam) createProbeNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: probeName + "-" + rand.String(6), Labels: map[string]string{api.PaddockPrefix + "doctor": "true"},
	}}
	// Ignore cancellation, because a cancelled request could still create the namespace after the clean-up has run.
	if err := e.Kube.Create(context.WithoutCancel(ctx), namespace); err != nil {
		return err
	}
	e.probeNamespace = namespace.Name
	for _, name := range e.settings.GuestPullSecrets {
		var secret corev1.Secret
		if err := e.Kube.Get(ctx, client.ObjectKey{Namespace: e.Router.Namespace, Name: name}, &secret); err != nil {
			return err
		}
		secret.ObjectMeta = metav1.ObjectMeta{Namespace: namespace.Name, Name: name}
		if err := e.Kube.Create(ctx, &secret); err != nil {
			return err
		}
	}
	return nil
}

// probeTemplate returns the template of a test sandbox. It uses the guest's own image, because that is the only one
// that the nodes are sure to be able to pull.
func (e *exam) probeTemplate(namespace, name, node string) *extensions.SandboxTemplate {
	template := &extensions.SandboxTemplate{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name,
		Annotations: map[string]string{api.AnnotationGuest: api.GuestInject, api.AnnotationEntrypoint: api.EntrypointSkip},
	}}
	template.Spec.PodTemplate.Spec = corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(1)),
		Affinity:                      nodepick.Affinity(node),
		SecurityContext:               &corev1.PodSecurityContext{RunAsNonRoot: new(true)},
		Containers: []corev1.Container{{
			Name: "main", Image: e.settings.GuestImage, ImagePullPolicy: corev1.PullIfNotPresent,
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
				Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("256Mi")},
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
	return template
}

func (e *exam) removeProbe(ctx context.Context) {
	if e.probeNamespace == "" {
		return
	}
	if err := e.Kube.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.probeNamespace}}); client.IgnoreNotFound(err) != nil {
		e.check = "claim"
		e.add(Warning, "Doctor's namespace is left behind: "+err.Error(), "kubectl delete namespace "+e.probeNamespace)
	}
}
