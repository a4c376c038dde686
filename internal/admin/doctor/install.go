package doctor

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
)

func (e *exam) checkCRDs(context.Context) (string, error) {
	var kinds []schema.GroupVersionKind
	for _, kind := range []string{"SandboxPolicy", "SandboxSnapshot", "SandboxAlert", "SandboxKey", "SandboxBuild", "CompiledPolicy"} {
		kinds = append(kinds, v1alpha1.GroupVersion.WithKind(kind))
	}
	for _, version := range []string{"v1beta1", "v1alpha1"} {
		kinds = append(kinds, schema.GroupVersionKind{Group: agents.GroupVersion.Group, Version: version, Kind: "Sandbox"})
		for _, kind := range []string{"SandboxClaim", "SandboxTemplate", "SandboxWarmPool"} {
			kinds = append(kinds, schema.GroupVersionKind{Group: extensions.GroupVersion.Group, Version: version, Kind: kind})
		}
	}
	var missing []string
	for _, kind := range kinds {
		if _, err := e.Kube.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			missing = append(missing, kind.Kind+" "+kind.Version)
		} else if err != nil {
			return "", err
		}
	}
	if len(missing) > 0 {
		e.add(Failed, "The cluster does not serve "+some(missing)+".", "Install or upgrade Paddock's chart with crds.enabled=true. To replace agent-sandbox, follow docs/migration.md.")
	}
	return "All of Paddock's kinds are served, in every version.", nil
}

func (e *exam) checkComponents(ctx context.Context) (string, error) {
	var all appsv1.DeploymentList
	if err := e.Kube.List(ctx, &all, client.HasLabels{api.LabelComponent}); err != nil {
		return "", err
	}
	namespace := e.Router.Namespace
	for _, part := range []string{"controller", "router", "egress"} {
		isPart := func(d appsv1.Deployment) bool { return d.Labels[api.LabelComponent] == part }
		here := slices.IndexFunc(all.Items, func(d appsv1.Deployment) bool { return isPart(d) && d.Namespace == namespace })
		missing := fmt.Sprintf("The namespace %s has no %s.", namespace, part)
		switch elsewhere := slices.IndexFunc(all.Items, isPart); {
		case here >= 0:
			if part == "controller" {
				e.settings = new(release.SettingsOf(all.Items[here].Spec.Template.Spec.Containers[0]))
			}
			if err := e.checkReplicas(ctx, &all.Items[here]); err != nil {
				return "", err
			}
		case elsewhere >= 0:
			e.add(Failed, missing, "If the one in another namespace is the release's, pass --router-namespace "+all.Items[elsewhere].Namespace)
			return "", nil
		case part != "egress" || e.settings == nil || e.settings.NetworkMode != "cilium" || e.settings.FenceCheck:
			e.add(Failed, missing, "Install Paddock's chart with "+part+".enabled=true.")
		}
	}
	return "Every replica is ready.", nil
}

func (e *exam) checkReplicas(ctx context.Context, deployment *appsv1.Deployment) error {
	want, ready := ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status.AvailableReplicas
	// Old pods stay ready while an upgrade's new ones fail.
	updated := deployment.Status.UpdatedReplicas
	rolling := deployment.Status.ObservedGeneration < deployment.Generation || updated < deployment.Status.Replicas
	if ready > 0 && ready >= want && !rolling {
		return nil
	}
	part, status := deployment.Labels[api.LabelComponent], Warning
	if ready == 0 || slices.ContainsFunc(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == "ProgressDeadlineExceeded" }) {
		status = Failed
	}
	message := fmt.Sprintf("%s has %d of %d replicas ready.", deployment.Name, ready, want)
	if rolling {
		message += " Its rollout has not finished."
	}
	fix := fmt.Sprintf("See: kubectl -n %s describe deployments,pods -l %s=%s", deployment.Namespace, api.LabelComponent, part)
	if want == 0 {
		fix = "Set " + part + ".replicas to 2."
	}
	pods, err := e.podsOf(ctx, part)
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil && (waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff") {
				fix = "The nodes cannot pull " + container.Image + ". Set global.images.registry to where `make images` pushed it, and global.images.pullSecrets if needed."
			}
		}
	}
	e.add(status, message, fix)
	return err
}

func (e *exam) podsOf(ctx context.Context, part string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := e.Kube.List(ctx, &pods, client.InNamespace(e.Router.Namespace), client.MatchingLabels{api.LabelComponent: part})
	return pods.Items, err
}
