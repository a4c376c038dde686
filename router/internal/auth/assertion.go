package auth

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/netip"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/lru"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
)

const (
	clientCAConfigMap = "extension-apiserver-authentication"
	clientCAKey       = "client-ca-file"
)

// assertions checks tokens signed with a client certificate's key.
type assertions struct {
	cluster kubernetes.Interface
	rbac    *rbac
	callers *memo.Cache[Caller]
	roots   *memo.Cache[*x509.CertPool]
	// strangers rate limits the checks of unknown certificate chains. goodChains remembers chains, not tokens, because
	// a caller signs new tokens all the time.
	strangers  *memo.Limiter
	goodChains *lru.Cache
}

func newAssertions(cluster kubernetes.Interface, rbac *rbac) *assertions {
	return &assertions{
		cluster:    cluster,
		rbac:       rbac,
		callers:    memo.NewCache[Caller](cacheSize),
		roots:      memo.NewLastingCache[*x509.CertPool](1, memo.Grace),
		strangers:  memo.NewLimiter(50, 200),
		goodChains: lru.New(cacheSize),
	}
}

func (a *assertions) verify(ctx context.Context, token string, source netip.Addr) (Caller, error) {
	return a.callers.Get(ctx, digest(token), func(ctx context.Context, _ bool) (Caller, time.Duration, error) {
		header, _, _ := strings.Cut(strings.TrimPrefix(token, routerwire.AssertionPrefix), ".")
		chain := digest(header)
		if _, known := a.goodChains.Get(chain); !known && !a.strangers.Allow(source.String()) {
			return nil, 0, tooMany("certificates")
		}
		roots, err := a.roots.Get(ctx, clientCAKey, a.loadRoots)
		if err != nil {
			return nil, 0, err
		}
		subject, err := routerwire.Verify(token, roots, time.Now())
		if err != nil {
			// Truncate the error, because it can quote the token and it is cached.
			return nil, refusalLifetime, unauthenticated("client certificate refused: %.300s", err)
		}
		a.goodChains.Add(chain, nil)
		caller := a.rbac.user(identity{Name: subject.User, Groups: subject.Groups}, ViaCertificate)
		return caller, min(grantLifetime, time.Until(subject.Expiry)), nil
	})
}

// loadRoots returns a nil pool on clusters that take no client certificates.
func (a *assertions) loadRoots(ctx context.Context, _ bool) (*x509.CertPool, time.Duration, error) {
	config, err := a.cluster.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, clientCAConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, refusalLifetime, nil
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read the cluster's client CA: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(config.Data[clientCAKey])) {
		return nil, refusalLifetime, nil
	}
	return roots, grantLifetime, nil
}
