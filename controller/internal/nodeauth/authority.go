// Package nodeauth certifies the key that each node's agent advertises, under that node's name.
package nodeauth

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
)

// The chart makes this Secret empty, because the right to create Secrets yields any service account's token.
const secretName, seedKey = "paddock-node-authority", "seed"

// LoadAuthority reads the release's authority. The first replica to get here makes it.
func LoadAuthority(ctx context.Context, live client.Reader, writer client.Writer, namespace string) (*nodecert.Authority, error) {
	var secret corev1.Secret
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret = corev1.Secret{}
		if err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: secretName}, &secret); err != nil ||
			len(secret.Data[seedKey]) > 0 {
			return err
		}
		secret.Data = map[string][]byte{seedKey: make([]byte, ed25519.SeedSize)}
		_, _ = rand.Read(secret.Data[seedKey]) // It never fails.
		return writer.Update(ctx, &secret)
	})
	if err != nil {
		return nil, fmt.Errorf("read or fill the Secret %s/%s, which the chart creates: %w", namespace, secretName, err)
	}
	return nodecert.NewAuthority(secret.Data[seedKey])
}

// ControllerCertificate returns a new certificate with which the controller asks guests what they are doing.
func ControllerCertificate(authority *nodecert.Authority) (tls.Certificate, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	text, err := authority.Issue(guestwire.ControllerName, public)
	if err != nil {
		return tls.Certificate{}, err
	}
	return nodecert.Pair(text, key)
}
