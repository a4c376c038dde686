package scoped

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// lastingID names the one key of the Secret that is not rotated.
const lastingID = "lasting"

// LastingSecret returns a secret that all replicas share, for tokens that must work for as long as their sandbox exists.
// It changes only when an operator empties the Secret.
func (i *Issuer) LastingSecret(ctx context.Context) ([]byte, error) {
	return i.lasting.Get(ctx, lastingID, func(ctx context.Context, _ bool) ([]byte, time.Duration, error) {
		secret, err := i.ring.lasting(ctx)
		if err != nil {
			return nil, 0, fmt.Errorf("get the key for sandboxes' access tokens: %w", err)
		}
		return secret, keyMemory, nil
	})
}

// lasting makes the key if there is none. Of replicas that try at once, one write wins and the others read its key.
func (r keyring) lasting(ctx context.Context) (value []byte, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := r.secrets.Get(ctx, SecretName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if value = secret.Data[lastingID]; len(value) == keyBytes {
			return nil
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		value = newKey().secret
		secret.Data[lastingID] = value
		_, err = r.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
	return value, err
}
