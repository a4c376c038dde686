package deploy

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
	"github.com/paddock-sandbox/paddock/lab/internal/standin"
)

const (
	chart            = "charts/paddock"
	releaseNamespace = "agent-sandbox-system"
	starterNamespace = "agent-sandbox"
	starterPool      = "sandboxwarmpools.extensions.agents.x-k8s.io/python-sandbox-pool"
)

// Paddock installs or upgrades to the release in the directory source, with extra chart values as key=value.
func Paddock(ctx context.Context, lab *instance.Lab, source string, values []string) error {
	tags, err := LoadParts(ctx, lab, source)
	if err != nil {
		return err
	}
	features, err := featureValues(ctx, lab, source)
	if err != nil {
		return err
	}
	defer run.Long("installing " + chart)()
	args := []string{
		"upgrade", "--install", "paddock", filepath.Join(source, chart),
		"--namespace", releaseNamespace, "--create-namespace",
		"--wait", "--timeout", waitTimeout, "--force-conflicts", "--set", "starter.image=" + standin.Python,
	}
	if lab.Node.CNI == node.Cilium {
		args = append(args, "--set", "global.network.mode=cilium")
	}
	for part, tag := range tags {
		args = append(args, "--set", "global.images.tags."+part+"="+tag)
	}
	for _, value := range append(features, values...) {
		args = append(args, "--set", value)
	}
	if err := run.Quiet(lab.Tool(ctx, "helm", args...)); err != nil {
		return withPods(ctx, lab, err)
	}
	if err := awaitPool(ctx, lab); err != nil {
		return withPods(ctx, lab, err)
	}
	return nil
}

// featureValues returns the chart values that turn optional features on. It returns none for a lab with --defaults.
func featureValues(ctx context.Context, lab *instance.Lab, source string) ([]string, error) {
	if lab.Node.PlainRunsc {
		return nil, nil
	}
	sleep, sleepErr := sleepValues(ctx, lab)
	trust, trustErr := outsideValues(ctx, lab, source)
	builds, buildsErr := buildValues(ctx, lab, source)
	// Choose image volumes explicitly: the lab enables them, but its version of Kubernetes does not by default.
	return append(slices.Concat(sleep, trust, builds), "controller.guestDelivery=image-volume", "node.detection.gvisor=true"), errors.Join(sleepErr, trustErr, buildsErr)
}

func awaitPool(ctx context.Context, lab *instance.Lab) error {
	replicas, err := run.Output(lab.Tool(ctx, "kubectl", "get", starterPool, "--namespace", starterNamespace,
		"--ignore-not-found", "--output=jsonpath={.spec.replicas}"))
	if err != nil || replicas == "" || replicas == "0" {
		return err
	}
	run.Progress("waiting for %s warm sandboxes", replicas)
	return run.Quiet(lab.Tool(ctx, "kubectl", "wait", starterPool, "--namespace", starterNamespace,
		"--for=jsonpath={.status.readyReplicas}="+replicas, "--timeout", waitTimeout))
}

// withPods adds the output of `kubectl get pods` to an error, to help with diagnosis.
func withPods(ctx context.Context, lab *instance.Lab, cause error) error {
	pods, _ := run.Output(lab.Tool(ctx, "kubectl", "get", "pods", "--all-namespaces"))
	return fmt.Errorf("%w\n\nThe lab is still running (KUBECONFIG=%s):\n%s", cause, lab.Kubeconfig(), pods)
}
