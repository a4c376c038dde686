package scoped

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// SecretName is the Secret that holds the keys. The chart makes it, empty:
// the right to create Secrets would let a router get any service account's token.
const SecretName = "paddock-router-keys"

const (
	keyBytes = 32
	// A key signs for signingPeriod, and is honoured until its last token has expired.
	signingPeriod = 24 * time.Hour
	keyLifetime   = signingPeriod + routerwire.MaxTokenLifetime
)

// key is one entry of the Secret. Its id, "<Unix time of creation>-<random>",
// says when it retires, so replicas agree on that without talking.
type key struct {
	id     string
	secret []byte
}

// within reports whether the key is younger than period. It is false for an entry that the routers did not write.
func (k key) within(period time.Duration) bool {
	stamp, _, _ := strings.Cut(k.id, "-")
	created, err := strconv.ParseInt(stamp, 10, 64)
	return err == nil && len(k.secret) == keyBytes && time.Since(time.Unix(created, 0)).Abs() < period
}

func newKey() key {
	k := key{id: fmt.Sprintf("%d-%s", time.Now().Unix(), rand.Text()), secret: make([]byte, keyBytes)}
	_, _ = rand.Read(k.secret) // It never fails.
	return k
}

// keyring reads and rotates the Secret. It remembers nothing.
type keyring struct{ secrets corev1client.SecretInterface }

// verifying returns the secret of the key with an ID, or nil if that key is retired, revoked or unknown.
func (r keyring) verifying(ctx context.Context, id string) ([]byte, error) {
	secret, err := r.secrets.Get(ctx, SecretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the token keys: %w", err)
	}
	if k := (key{id, secret.Data[id]}); k.within(keyLifetime) {
		return k.secret, nil
	}
	return nil, nil
}

// signing returns the current key, and makes one if there is none. Of replicas
// that try at once, one write wins and the others read its key.
func (r keyring) signing(ctx context.Context) (current key, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := r.secrets.Get(ctx, SecretName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for id, value := range secret.Data {
			if current = (key{id, value}); current.within(signingPeriod) {
				return nil
			}
		}
		current = newKey()
		kept := map[string][]byte{current.id: current.secret}
		maps.Copy(kept, secret.Data)
		maps.DeleteFunc(kept, func(id string, value []byte) bool { return id != lastingID && !key{id, value}.within(keyLifetime) })
		secret.Data = kept
		_, err = r.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
	switch {
	case apierrors.IsNotFound(err):
		return key{}, routerwire.Errorf(routerwire.CodeInternal,
			"the router has nowhere to keep its keys; an operator must run `kubectl create secret generic %s` in its namespace",
			SecretName)
	case err != nil:
		return key{}, fmt.Errorf("get a key to sign tokens with: %w", err)
	}
	return current, nil
}
