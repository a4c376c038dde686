package podspec

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// These list the keys that came from the Sandbox, so that they can be removed
// without touching the ones that other controllers put on the pod.
const (
	propagatedLabels      = api.UpstreamPrefix + "propagated-labels"
	propagatedAnnotations = api.UpstreamPrefix + "propagated-annotations"
)

// inherited are the Sandbox's own labels that its pod carries too.
var inherited = []string{api.LabelPoolHash, api.LabelTemplateHash, api.LabelCreatedBy, api.LabelClaimUID}

// InDomain reports whether a label or annotation key is under one of the domains or their subdomains.
func InDomain(key string, domains ...string) bool {
	prefix, _, found := strings.Cut(strings.ToLower(key), "/")
	return found && slices.ContainsFunc(domains, func(domain string) bool {
		return prefix == domain || strings.HasSuffix(prefix, "."+domain)
	})
}

// Label and annotation keys that configure Paddock, a runtime or the network plugin. A network plugin's keys could add
// an interface, or choose an address, outside the fence.
var (
	reservedDomains = []string{
		"paddock.dev", "apparmor.security.beta.kubernetes.io",
		"cni.cncf.io", "cni.projectcalico.org", "cilium.io", "networking.gke.io", "k8s.ovn.org", "ovn.kubernetes.io", "antrea.io",
		"vpc.amazonaws.com",
	}
	reservedPrefixes = []string{"dev.gvisor.", "io.katacontainers.", "io.cilium.", "io.kubernetes.", "v1.multus-cni.io/"}
)

// Reserved reports whether a pod key may not come from a tenant.
func Reserved(key string) bool {
	return InDomain(key, reservedDomains...) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) })
}

// Selector matches one Sandbox's pod and no other.
func Selector(sandbox *agents.Sandbox) map[string]string {
	return map[string]string{api.LabelNameHash: naming.Hash(sandbox.Name), api.LabelSandboxUID: string(sandbox.UID)}
}

// Mark gives a pod, Service or volume the labels of a Sandbox's child.
func Mark(child metav1.Object, sandbox *agents.Sandbox) {
	labels := map[string]string{}
	maps.Copy(labels, child.GetLabels())
	maps.Copy(labels, Selector(sandbox))
	labels[api.LabelSandbox] = "true"
	child.SetLabels(labels)
}

// SyncMetadata brings a pod's labels and annotations in line with its Sandbox.
func (s Settings) SyncMetadata(pod *metav1.ObjectMeta, sandbox *agents.Sandbox, fence string) {
	labels := tenantKeys(sandbox.Spec.PodTemplate.Metadata.Labels)
	annotations := tenantKeys(sandbox.Spec.PodTemplate.Metadata.Annotations)
	for key, value := range autoscalerMarks(sandbox) {
		if _, set := annotations[key]; !set {
			annotations[key] = value
		}
	}

	Mark(pod, sandbox)
	if pod.Annotations == nil {
		pod.Annotations = map[string]string{}
	}
	propagate(pod.Labels, labels, pod.Annotations, propagatedLabels)
	propagate(pod.Annotations, annotations, pod.Annotations, propagatedAnnotations)

	pod.Labels[api.LabelFence] = fence
	for _, key := range inherited {
		delete(pod.Labels, key)
		if value, set := sandbox.Labels[key]; set && !ownership.Bare(sandbox) {
			pod.Labels[key] = value
		}
	}
	if s.SharedLabels {
		delete(pod.Labels, api.LabelClaimUID)
		// A Service has no other way to find its one pod.
		if !ptr.Deref(sandbox.Spec.Service, ownership.Bare(sandbox)) {
			delete(pod.Labels, api.LabelNameHash)
			delete(pod.Labels, api.LabelSandboxUID)
		}
	}
}

// autoscalerMarks lets autoscalers remove the node of a spare, and not that of a sandbox which someone is using.
func autoscalerMarks(sandbox *agents.Sandbox) map[string]string {
	switch {
	case ownership.Pool(sandbox) != nil:
		return map[string]string{api.AnnotationSafeToEvict: "true"}
	case ownership.Claim(sandbox) != nil:
		return map[string]string{api.AnnotationSafeToEvict: "false", api.AnnotationDoNotDisrupt: "true"}
	default:
		return nil
	}
}

func tenantKeys(from map[string]string) map[string]string {
	keys := map[string]string{}
	for key, value := range from {
		if !strings.HasPrefix(key, api.UpstreamPrefix) && !Reserved(key) {
			keys[key] = value
		}
	}
	return keys
}

func propagate(into, wanted, records map[string]string, record string) {
	for key := range strings.SplitSeq(records[record], ",") {
		if !strings.HasPrefix(key, api.UpstreamPrefix) && !Reserved(key) {
			delete(into, key)
		}
	}
	maps.Copy(into, wanted)
	delete(records, record)
	if len(wanted) > 0 {
		records[record] = strings.Join(slices.Sorted(maps.Keys(wanted)), ",")
	}
}
