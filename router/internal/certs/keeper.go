// Package certs gives a router a certificate that was made in the cluster, and tells callers how to verify it.
// The replicas share an authority, and each signs a key of its own that never leaves its memory.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	// SecretName holds the authority. Like the ConfigMap, it comes empty from the chart, so the router may create neither.
	SecretName = "paddock-router-authority"
	// refreshInterval is how soon a replica follows a new authority, and repairs the ConfigMap.
	refreshInterval = 10 * time.Second
)

// Keeper keeps one replica's certificate current.
type Keeper struct {
	Cluster   corev1client.CoreV1Interface
	Namespace string
	// Names are the host names by which callers reach the router.
	Names []string

	serving atomic.Pointer[tls.Certificate]
}

// Certificate can be a TLS server's GetCertificate.
func (k *Keeper) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if serving := k.serving.Load(); serving != nil {
		return serving, nil
	}
	return nil, errors.New("the router has no certificate yet")
}

// Follow refreshes the certificate until ctx ends. While that fails, the last one goes on being served.
func (k *Keeper) Follow(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, refreshInterval, false, func(ctx context.Context) (bool, error) {
		if err := k.Refresh(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("cannot refresh the router's certificate", "error", err)
		}
		return false, nil
	})
}

// Refresh makes the authority if there is none, publishes it, and renews the certificate if that is due.
// Of replicas that write at once, one wins and the others read its work.
func (k *Keeper) Refresh(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		// The ConfigMap is read first. So a replica that has read an older authority conflicts when it publishes.
		published, err := k.Cluster.ConfigMaps(k.Namespace).Get(ctx, routerwire.AuthorityConfigMap, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("read the ConfigMap for the router's authority, which the chart makes: %w", err)
		}
		secret, err := k.authority(ctx, now)
		if err != nil {
			return err
		}
		certificate := secret.Data[corev1.TLSCertKey]
		authority, err := tls.X509KeyPair(certificate, secret.Data[corev1.TLSPrivateKeyKey])
		if err != nil {
			return fmt.Errorf("the Secret %s holds no authority (%w); remove its data to have a new one made", SecretName, err)
		}
		if published.Data[routerwire.AuthorityKey] != string(certificate) {
			published.Data = map[string]string{routerwire.AuthorityKey: string(certificate)}
			if _, err := k.Cluster.ConfigMaps(k.Namespace).Update(ctx, published, metav1.UpdateOptions{}); err != nil {
				return fmt.Errorf("publish the router's authority: %w", err)
			}
		}
		return k.renew(authority, now)
	})
}

func (k *Keeper) authority(ctx context.Context, now time.Time) (*corev1.Secret, error) {
	secrets := k.Cluster.Secrets(k.Namespace)
	secret, err := secrets.Get(ctx, SecretName, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the Secret for the router's authority, which the chart makes: %w", err)
	}
	if len(secret.Data) > 0 {
		return secret, nil
	}
	if secret.Data, err = newAuthority(now); err != nil {
		return nil, err
	}
	return secrets.Update(ctx, secret, metav1.UpdateOptions{})
}

func (k *Keeper) renew(authority tls.Certificate, now time.Time) error {
	if old := k.serving.Load(); old != nil && old.Leaf.CheckSignatureFrom(authority.Leaf) == nil && old.Leaf.NotAfter.Sub(now) > servingLifetime/2 {
		return nil
	}
	serving, err := issue(authority, k.Names, now)
	if err == nil {
		k.serving.Store(serving)
	}
	return err
}
