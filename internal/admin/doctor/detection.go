package doctor

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
)

func (e *exam) checkDetection(ctx context.Context) (string, error) {
	var agent appsv1.DaemonSet
	var detection release.Detection
	if err := e.Kube.Get(ctx, client.ObjectKey{Namespace: e.Router.Namespace, Name: "paddock-node"}, &agent); err == nil {
		detection = release.DetectionOf(agent.Spec.Template.Spec.Containers[0])
	} else if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	switch {
	case detection.GVisor:
		return "The node agent watches inside gVisor.", nil
	case detection.Falco:
		return "Only Falco raises alerts, and it cannot see inside gVisor or Kata. node.detection.gvisor=true covers gVisor.", nil
	}
	var policies v1alpha1.SandboxPolicyList
	if err := e.Kube.List(ctx, &policies); err != nil {
		return "", err
	}
	var idle []string
	for _, policy := range policies.Items {
		if response := policy.Spec.OnAlert.Response; response != "" && response != v1alpha1.ResponseRecord {
			idle = append(idle, policy.Namespace+"/"+policy.Name)
		}
	}
	if len(idle) > 0 {
		e.add(Warning, "Detection is off, so nothing will set off the onAlert of "+some(idle)+".", "Set node.detection.gvisor=true, as docs/detection.md says.")
	}
	return "Detection is off.", nil
}
