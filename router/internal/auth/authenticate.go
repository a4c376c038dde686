package auth

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
	"github.com/paddock-sandbox/paddock/router/internal/scoped"
)

const maxTokenBytes = 20 << 10

// NamespaceLabels returns a namespace's labels, or nil if there is no such namespace.
type NamespaceLabels func(name string) map[string]string

// verifier checks one kind of bearer token. source is only for rate limits.
type verifier interface {
	verify(ctx context.Context, token string, source netip.Addr) (Caller, error)
}

// Authenticator finds out who sent a request.
type Authenticator struct {
	// byPrefix holds the verifiers for the kinds of token that only the router understands. Any other token goes to the
	// API server for review.
	byPrefix map[string]verifier
	reviewer verifier
	pods     *podIdentities
	labels   NamespaceLabels
	gateways []string
}

// New makes an Authenticator whose callers are judged by the cluster's RBAC.
// gateways are the user names of the trusted gateways' service accounts.
func New(cluster kubernetes.Interface, labels NamespaceLabels, issuer *scoped.Issuer, gateways []string) *Authenticator {
	rbac := newRBAC(cluster)
	return &Authenticator{
		byPrefix: map[string]verifier{
			routerwire.AssertionPrefix: newAssertions(cluster, rbac),
			routerwire.TokenPrefix:     &scopedTokens{issuer, memo.NewCache[Caller](cacheSize)},
		},
		reviewer: newTokenReviewer(cluster, rbac),
		pods:     newPodIdentities(cluster, rbac),
		labels:   labels,
		gateways: gateways,
	}
}

// Authenticate identifies the caller by the Authorization header. Only a request without that header is identified by
// its source address, and only in the ways that the target namespace has opted in to.
func (a *Authenticator) Authenticate(r *http.Request, namespace string) (Caller, error) {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is no one's.
	source := peer.Addr().Unmap()
	if header, sent := r.Header["Authorization"]; sent {
		return a.byToken(r.Context(), header, source)
	}
	return a.byAddress(r.Context(), source, a.labels(namespace))
}

func (a *Authenticator) byAddress(ctx context.Context, source netip.Addr, labels map[string]string) (Caller, error) {
	if source.IsLoopback() && labels[api.LabelRouterPortForward] == "true" {
		return portForward{}, nil
	}
	admitsPods := labels[api.LabelRouterPodIdentity] == "true"
	admitsGateways := labels[api.LabelRouterTrustedGateway] == "true" && len(a.gateways) > 0
	if source.IsValid() && (admitsPods || admitsGateways) {
		switch pod, err := a.pods.identify(ctx, source); {
		case err != nil:
			return nil, err
		case slices.Contains(a.gateways, pod.Who().Name):
			return gateway{pod.Who().Name, a.labels}, nil
		case admitsPods:
			return pod, nil
		}
	}
	return nil, unauthenticated("send a Kubernetes token in the header Authorization: Bearer <token>")
}

func (a *Authenticator) byToken(ctx context.Context, header []string, source netip.Addr) (Caller, error) {
	scheme, token, _ := strings.Cut(header[0], " ")
	token = strings.TrimSpace(token)
	if len(header) > 1 || !strings.EqualFold(scheme, "Bearer") || token == "" || len(token) > maxTokenBytes {
		return nil, unauthenticated("send one header Authorization: Bearer <token>, with a token of at most %d bytes",
			maxTokenBytes)
	}
	for prefix, kind := range a.byPrefix {
		if strings.HasPrefix(token, prefix) {
			return kind.verify(ctx, token, source)
		}
	}
	return a.reviewer.verify(ctx, token, source)
}

// portForward is a caller on the router's loopback interface, as through kubectl port-forward. It has no identity, and
// is accepted only for a namespace that has opted in.
type portForward struct{}

func (portForward) Who() Who { return Who{Via: ViaPortForward} }

func (portForward) Authorize(context.Context, Target) (Access, error) { return IfClaimed, nil }
