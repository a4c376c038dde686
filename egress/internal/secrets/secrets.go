// Package secrets reads the Secrets that sandboxes use. It lists and watches none, so a namespace grants only `get`.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/paddock-sandbox/paddock/egress/internal/mask"
	"github.com/paddock-sandbox/paddock/internal/wire/egresssecret"
)

const (
	// Fresh is how long an answer is used before the Secret is read again.
	Fresh = 2 * time.Second
	// outage is how long a cached value is still used while the API server does not answer. NotFound and Forbidden take
	// effect at once.
	outage      = 10 * time.Minute
	readTimeout = 2 * time.Second
	maxKept     = 4096
)

// Secret is a parsed, valid Secret.
type Secret struct {
	egresssecret.Secret
	// Spellings are the forms of its value that must not reach a sandbox.
	Spellings []mask.Spelling
}

// ReadFunc gets a Secret from the API server.
type ReadFunc func(ctx context.Context, namespace, name string) (*corev1.Secret, error)

// Store caches each Secret for the time Fresh.
type Store struct {
	read    ReadFunc
	kept    *cache.LRUExpireCache
	reading singleflight.Group
}

type answer struct {
	secret *Secret
	err    error
	// asked is when the API server was last asked, and answered when it last gave this answer.
	asked, answered time.Time
}

// New returns an empty Store.
func New(read ReadFunc) *Store { return &Store{read: read, kept: cache.NewLRUExpireCache(maxKept)} }

// Get returns a Secret, or an error that a sandbox may be shown.
func (s *Store) Get(ctx context.Context, namespace, name string) (*Secret, error) {
	key := namespace + "/" + name
	kept, _ := s.kept.Get(key)
	last, _ := kept.(answer)
	if time.Since(last.asked) < Fresh {
		return last.secret, last.err
	}
	shared, _, _ := s.reading.Do(key, func() (any, error) {
		now := s.ask(ctx, namespace, name, last)
		s.kept.Add(key, now, outage)
		return now, nil
	})
	now := shared.(answer)
	return now.secret, now.err
}

func (s *Store) ask(ctx context.Context, namespace, name string, last answer) answer {
	// Others are waiting for this read too, so it outlasts its caller.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	object, err := s.read(ctx, namespace, name)
	now := answer{asked: time.Now(), answered: time.Now()}
	switch {
	case apierrors.IsNotFound(err):
		now.err = errors.New("it does not exist; `paddock secret create` makes one")
	case apierrors.IsForbidden(err):
		now.err = fmt.Errorf(
			"namespace %s does not let egress read its Secrets; `paddock doctor` has the command that does", namespace)
	case err != nil:
		slog.Warn("a Secret cannot be read", "namespace", namespace, "secret", name, "error", err)
		if last.asked = now.asked; time.Since(last.answered) > outage {
			last.secret, last.err = nil, errors.New("the Kubernetes API gives no answer; try again")
		}
		return last
	default:
		var parsed egresssecret.Secret
		if parsed, now.err = egresssecret.Parse(object); now.err == nil {
			now.secret = &Secret{parsed, mask.Spellings(parsed.Value)}
		}
	}
	return now
}
