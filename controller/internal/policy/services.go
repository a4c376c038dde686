package policy

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// serviceRefresh is how often the Services that policies name are read again. Watching them would mean caching
	// every Service in the cluster.
	serviceRefresh = 10 * time.Second
	// maxServices bounds the reads that one namespace's policies cause.
	maxServices = 256
)

var errTooManyServices = errors.New("too many Services")

// services reads Services for one pass.
type services struct {
	live client.Reader
	// recent is shared by all passes. It holds nil for a Service that does not exist.
	recent *cache.Expiring
	asked  map[types.NamespacedName]bool
}

// get returns nil if there is no such Service.
func (s *services) get(ctx context.Context, key types.NamespacedName) (*corev1.Service, error) {
	if !s.asked[key] && len(s.asked) == maxServices {
		return nil, errTooManyServices
	}
	s.asked[key] = true
	if service, known := s.recent.Get(key); known {
		return service.(*corev1.Service), nil
	}
	service := &corev1.Service{}
	if err := s.live.Get(ctx, key, service); apierrors.IsNotFound(err) {
		service = nil
	} else if err != nil {
		return nil, err
	}
	s.recent.Set(key, service, serviceRefresh/2)
	return service, nil
}
