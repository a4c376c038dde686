package router

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/certs"
)

// serverTLS serves the certificate that is made in the cluster, and follows its renewals until ctx ends.
// If the operator has given one, that goes to every caller but those who ask for the other by name.
func serverTLS(ctx context.Context, o options, config *rest.Config) (*tls.Config, error) {
	cluster, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	service := routerconn.ServiceName + "." + o.namespace
	own := &certs.Keeper{Cluster: cluster, Namespace: o.namespace, Names: []string{
		routerwire.ServerName, routerconn.ServiceName, service, service + ".svc", service + ".svc." + o.clusterDomain,
	}}
	if err := own.Refresh(ctx, time.Now()); err != nil {
		return nil, err
	}
	go own.Follow(ctx)
	secure := &tls.Config{GetCertificate: own.Certificate, NextProtos: []string{"h2", "http/1.1"}}
	if o.tlsDir == "" {
		return secure, nil
	}

	given, err := certwatcher.New(filepath.Join(o.tlsDir, "tls.crt"), filepath.Join(o.tlsDir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("--tls-dir must hold a matching tls.crt and tls.key: %w", err)
	}
	go func() {
		if err := given.Start(ctx); err != nil {
			slog.Error("renewals of the certificate will not be noticed", "error", err)
		}
	}()
	secure.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == routerwire.ServerName {
			return own.Certificate(hello)
		}
		return given.GetCertificate(hello)
	}
	return secure, nil
}
