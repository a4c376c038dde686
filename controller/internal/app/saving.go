package app

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/paddock-sandbox/paddock/controller/internal/activity"
	"github.com/paddock-sandbox/paddock/controller/internal/drainhold"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/nodeauth"
	"github.com/paddock-sandbox/paddock/controller/internal/scaledown"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
)

// addSaving adds the reconcilers that work with the node agents, and puts their authority into the options for new pods.
// It returns the prober, which guests know by the same authority.
func addSaving(
	ctx context.Context, mgr manager.Manager, kube *kubeapi.Client, events kubestatus.Events, options *Options, clock clock.Clock,
) (*activity.Prober, error) {
	authority, err := nodeauth.LoadAuthority(ctx, kube.Live, kube, options.Namespace)
	if err != nil {
		return nil, err
	}
	options.Pods.Authority = authority.PEM()
	certificate, err := nodeauth.ControllerCertificate(authority)
	if err != nil {
		return nil, err
	}
	if options.AskGuest == nil {
		options.AskGuest = activity.OverNetwork(certificate)
	}
	var account corev1.ServiceAccount
	if err := kube.Live.Get(ctx, client.ObjectKey{Namespace: options.Namespace, Name: name}, &account); err != nil {
		return nil, fmt.Errorf("read the ServiceAccount %s/%s, which the chart creates: %w", options.Namespace, name, err)
	}
	release := metav1.OwnerReference{APIVersion: "v1", Kind: "ServiceAccount", Name: name, UID: account.UID, Controller: new(true)}
	return activity.NewProber(options.AskGuest, clock), errors.Join(
		(&nodeauth.Reconciler{Kube: kube, Authority: authority}).Register(mgr),
		(&snapshot.Mover{Kube: kube, Events: events, Clock: clock}).Register(mgr),
		(&scaledown.Reconciler{Kube: kube}).Register(mgr),
		(&drainhold.Reconciler{Kube: kube, Clock: clock, Pods: options.Pods, Namespace: options.Namespace, Owner: release}).Register(mgr),
	)
}
