// Package authority manages the keys with which egress signs certificates for inspected hosts, and identity tokens for
// sandboxes. The replicas generate the keys in the cluster, share them through one Secret, and rotate them.
package authority

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/paddock-sandbox/paddock/api"
)

const (
	// SecretName is the Secret that holds the keys. The chart creates it empty, so egress needs no right to create
	// Secrets.
	SecretName = "paddock-egress-authority"
	dataKey    = "generations.json"

	refreshInterval = 10 * time.Second
	rotateAfter     = 90 * 24 * time.Hour
)

// Keeper keeps one replica's Authority current.
type Keeper struct {
	// Secrets are those of the release's namespace.
	Secrets corev1client.SecretInterface

	current atomic.Pointer[Authority]
	// stored and signer are what current was made from.
	stored []byte
	signer int
}

// Current is nil until Refresh has succeeded.
func (k *Keeper) Current() *Authority { return k.current.Load() }

// Follow refreshes the authority until ctx ends. While that fails, the last one goes on being used.
func (k *Keeper) Follow(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, refreshInterval, false, func(ctx context.Context) (bool, error) {
		if err := k.Refresh(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("cannot refresh egress's authority", "error", err)
		}
		return false, nil
	})
}

// Refresh loads the keys from the Secret, and adds a generation if one is due. If several replicas write at once, one
// wins and the others read its keys.
func (k *Keeper) Refresh(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := k.Secrets.Get(ctx, SecretName, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("read the Secret for egress's authority, which the chart makes: %w", err)
		}
		_, asked := secret.Annotations[api.AnnotationRotate]
		history, err := advance(secret.Data[dataKey], asked, now)
		if err != nil {
			return fmt.Errorf("the Secret %s holds no authority (%w); remove its data to have a new one made", SecretName, err)
		}
		stored, _ := json.Marshal(history) // Times and bytes always encode.
		if !bytes.Equal(stored, secret.Data[dataKey]) {
			delete(secret.Annotations, api.AnnotationRotate)
			secret.Data = map[string][]byte{dataKey: stored}
			if _, err := k.Secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		return k.adopt(history, stored, inUse(history, now))
	})
}

func advance(stored []byte, rotate bool, now time.Time) (history []generation, err error) {
	if len(stored) > 0 && json.Unmarshal(stored, &history) != nil {
		return nil, errors.New("it is not the JSON that egress wrote") // The decoder's own words could quote a key.
	}
	if rotate || len(history) == 0 || now.Sub(history[len(history)-1].Created) >= rotateAfter {
		if history, err = withSuccessor(history, now.UTC()); err != nil {
			return nil, err
		}
	}
	return pruned(history, now), nil
}

func (k *Keeper) adopt(history []generation, stored []byte, signer int) error {
	if bytes.Equal(stored, k.stored) && signer == k.signer {
		return nil
	}
	authority, err := newAuthority(history, signer)
	if err == nil {
		k.stored, k.signer = stored, signer
		k.current.Store(authority)
	}
	return err
}
