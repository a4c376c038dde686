package policy

import (
	"context"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// Mode says what enforces domain rules.
type Mode string

// Values of Mode.
const (
	ModeProxy  Mode = "proxy"
	ModeCilium Mode = "cilium"
)

// Settings are the release's choices for every sandbox's network.
type Settings struct {
	Mode Mode
	// FenceCheck makes the guest prove the fence before it starts. Without it, sandboxes are shown as unfenced.
	FenceCheck bool
	// Resolvers are the link-local addresses, if any, at which pods reach the cluster's DNS.
	Resolvers []netip.Addr
	// Defaults applies in namespaces with no policy named "default".
	Defaults v1alpha1.SandboxPolicySpec
}

// egressService remembers the address of egress's Service for a short while.
type egressService struct {
	mu      sync.Mutex
	address string
	readAt  time.Time
}

// PodNetwork returns how a new pod behind a fence is wired up.
func (r *Reconciler) PodNetwork(ctx context.Context, fence Fence) (network podspec.Network, err error) {
	network = podspec.Network{
		Fence:    fence.Label,
		Proxied:  (r.Mode == ModeProxy || fence.usesProxy) && !fence.OwnRules,
		Filtered: r.Mode == ModeCilium && !fence.OwnRules,
		Checked:  r.FenceCheck && Managed(fence.Label),
	}
	if network.Proxied || network.Checked {
		network.Egress, err = r.egressAddress(ctx)
	}
	return network, err
}

func (r *Reconciler) egressAddress(ctx context.Context) (string, error) {
	r.egress.mu.Lock()
	defer r.egress.mu.Unlock()
	if time.Since(r.egress.readAt) < 10*time.Second {
		return r.egress.address, nil
	}
	var service corev1.Service
	err := r.Kube.Live.Get(ctx, types.NamespacedName{Namespace: r.ReleaseNamespace, Name: egresswire.ServiceName}, &service)
	if apierrors.IsNotFound(err) {
		return "", kubestatus.Transientf(api.ReasonFenceCheckFailed,
			"Service %s/%s does not exist, and sandboxes need it. Upgrade the release with egress.enabled=true.",
			r.ReleaseNamespace, egresswire.ServiceName)
	} else if err != nil {
		return "", err
	}
	r.egress.address, r.egress.readAt = service.Spec.ClusterIP, time.Now()
	return r.egress.address, nil
}
