package find

import (
	"net/netip"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// sandbox holds the few fields of a Sandbox that the router caches.
type sandbox struct {
	metav1.ObjectMeta
	claim    types.UID // empty unless claimed
	title    string    // the name that its users know, which is its claim's if it has one
	spare    bool
	public   bool // anyone may open its previews
	aliasOf  string
	podName  string // a hint for live reads, never trusted
	shutdown time.Time
	status   Status
}

// pod holds the few fields of a sandbox's pod that the router caches.
type pod struct {
	metav1.ObjectMeta
	sandbox types.UID
	ip      netip.Addr
	// guestPort is 0 if the pod has no guest, or one that listens where its clients expect.
	guestPort uint16
	ready     bool
	finished  bool
	// restored means that the pod was restored from a snapshot, so it can serve before the kubelet has probed it.
	restored bool
	// announced means that the node agent has reported the pod ready, which it can do sooner than the kubelet.
	announced bool
}

// trim is the informers' transform: it keeps only the fields that the router needs. An object that is already trimmed
// is returned as it is.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *agents.Sandbox:
		return trimSandbox(o), nil
	case *corev1.Pod:
		return trimPod(o), nil
	case *corev1.Namespace:
		kept := trimMeta(&o.ObjectMeta)
		kept.Labels = o.Labels
		return &kept, nil
	}
	return object, nil
}

func trimMeta(m *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID,
		ResourceVersion: m.ResourceVersion, DeletionTimestamp: m.DeletionTimestamp,
	}
}

func trimSandbox(s *agents.Sandbox) *sandbox {
	kept := &sandbox{
		ObjectMeta: trimMeta(&s.ObjectMeta),
		claim:      uidOf(ownership.Claim(s)),
		spare:      ownership.Pool(s) != nil,
		public:     meta.IsStatusConditionTrue(s.Status.Conditions, api.ConditionPublicPreviews),
		aliasOf:    ownership.AliasOf(s),
		podName:    s.Annotations[api.AnnotationPodName],
		title:      s.Name,
		status:     statusOf(s),
	}
	if claim := ownership.Claim(s); claim != nil {
		kept.title = claim.Name
	}
	if s.Spec.ShutdownTime != nil {
		kept.shutdown = s.Spec.ShutdownTime.Time
	}
	return kept
}

func trimPod(p *corev1.Pod) *pod {
	kept := &pod{
		ObjectMeta: trimMeta(&p.ObjectMeta),
		finished:   p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed,
		ready:      podstate.Holds(p, corev1.PodReady),
		announced:  podstate.Announced(p),
		restored:   podstate.Holds(p, sleepwire.ConditionRestored),
	}
	if p.Labels[api.LabelSandbox] == "true" {
		kept.sandbox = uidOf(ownership.Sandbox(p))
	}
	if port, err := strconv.ParseUint(p.Annotations[api.AnnotationGuestPort], 10, 16); err == nil {
		kept.guestPort = uint16(port)
	}
	// A pod on the host network has the node's address, which requests must never go to.
	if !p.Spec.HostNetwork {
		kept.ip, _ = netip.ParseAddr(p.Status.PodIP)
	}
	return kept
}

func uidOf(owner *metav1.OwnerReference) types.UID {
	if owner == nil {
		return ""
	}
	return owner.UID
}

// ownerKey includes the namespace, because anyone can write a UID into a pod of their own.
func ownerKey(namespace string, sandbox types.UID) string { return namespace + "/" + string(sandbox) }
