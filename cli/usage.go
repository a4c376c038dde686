package cli

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

type usage struct {
	Millicores  int64 `json:"millicores,omitempty"`
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
}

// sandboxUsage returns CPU and memory use, keyed by each Sandbox's "namespace/name". A Sandbox's pod may have a
// different name.
func (c *cluster) sandboxUsage(ctx context.Context, kube kubeclient.Reader) map[string]usage {
	usages := c.podUsage(ctx)
	var sandboxes agents.SandboxList
	if len(usages) == 0 || kube.List(ctx, &sandboxes, kubeclient.InNamespace(c.namespace)) != nil {
		return usages
	}
	for _, sandbox := range sandboxes.Items {
		if used, found := usages[sandbox.Namespace+"/"+sandbox.Annotations[api.AnnotationPodName]]; found {
			usages[sandbox.Namespace+"/"+sandbox.Name] = used
		}
	}
	return usages
}

// podUsage returns CPU and memory use, keyed by each sandbox pod's "namespace/name". The result is empty if the cluster
// has no metrics server, or if the user may not query it.
func (c *cluster) podUsage(ctx context.Context) map[string]usage {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	core, err := corev1client.NewForConfig(c.config)
	if err != nil {
		return nil
	}
	body, err := core.RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1").NamespaceIfScoped(c.namespace, c.namespace != "").Resource("pods").
		Param("labelSelector", api.LabelSandbox+"=true").SetHeader("Accept", "application/json").DoRaw(ctx)
	var list struct {
		Items []struct {
			Metadata   metav1.ObjectMeta
			Containers []struct{ Usage corev1.ResourceList }
		}
	}
	if err != nil || json.Unmarshal(body, &list) != nil {
		return nil
	}
	usages := map[string]usage{}
	for _, pod := range list.Items {
		var sum usage
		for _, container := range pod.Containers {
			sum.Millicores += container.Usage.Cpu().MilliValue()
			sum.MemoryBytes += container.Usage.Memory().Value()
		}
		usages[pod.Metadata.Namespace+"/"+pod.Metadata.Name] = sum
	}
	return usages
}
