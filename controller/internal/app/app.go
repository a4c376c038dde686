// Package app puts the controller's reconcilers together in one manager.
package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/admit"
	"github.com/paddock-sandbox/paddock/controller/internal/alert"
	"github.com/paddock-sandbox/paddock/controller/internal/alias"
	"github.com/paddock-sandbox/paddock/controller/internal/bell"
	"github.com/paddock-sandbox/paddock/controller/internal/cilium"
	"github.com/paddock-sandbox/paddock/controller/internal/claim"
	"github.com/paddock-sandbox/paddock/controller/internal/demand"
	"github.com/paddock-sandbox/paddock/controller/internal/imagevolume"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/observe"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/controller/internal/pool"
	"github.com/paddock-sandbox/paddock/controller/internal/sandbox"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/controller/internal/waiting"
	"github.com/paddock-sandbox/paddock/internal/kube/crdwait"
	"github.com/paddock-sandbox/paddock/internal/kube/podname"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

const name = "paddock-controller"

// Run runs the controller until ctx ends or its lease is lost.
func Run(ctx context.Context, api *rest.Config, options Options, clock clock.Clock) error {
	if err := options.validate(); err != nil {
		return err
	}
	api = rest.CopyConfig(api)
	// The API server's priority and fairness paces us; a limit here would queue claims behind refills.
	api.QPS, api.UserAgent = -1, name
	if err := crdwait.Await(ctx, api, agents.GroupVersion.WithKind("Sandbox"), extensions.GroupVersion.WithKind("SandboxClaim"),
		extensions.GroupVersion.WithKind("SandboxTemplate"), extensions.GroupVersion.WithKind("SandboxWarmPool"),
		v1alpha1.GroupVersion.WithKind("SandboxPolicy"), v1alpha1.GroupVersion.WithKind("SandboxSnapshot"),
		v1alpha1.GroupVersion.WithKind("SandboxAlert"), v1alpha1.GroupVersion.WithKind("CompiledPolicy")); err != nil {
		return err
	}
	kinds, cached := scheme.New(), kubeapi.CacheOptions(options.Namespace)
	if options.Network.Mode == policy.ModeCilium {
		if err := crdwait.Await(ctx, api, cilium.Kind); err != nil {
			return fmt.Errorf("--network-mode=cilium needs Cilium as the CNI; on any other, use proxy: %w", err)
		}
		cilium.Register(kinds, &cached)
	}
	mgr, err := manager.New(api, manager.Options{
		Scheme:                        kinds,
		Cache:                         cached,
		Controller:                    config.Controller{SkipNameValidation: new(true), ReconciliationTimeout: 2 * time.Minute},
		Metrics:                       metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress:        options.HealthListen,
		LeaderElection:                options.LeaderElection,
		LeaderElectionID:              name,
		LeaderElectionNamespace:       options.Namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 new(options.LeaseDuration),
		RenewDeadline:                 new(options.LeaseDuration * 2 / 3),
		RetryPeriod:                   new(options.LeaseDuration * 2 / 15),
	})
	if err != nil {
		return err
	}
	if err := errors.Join(addReconcilers(ctx, mgr, options, clock), addProbes(mgr)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func addReconcilers(ctx context.Context, mgr manager.Manager, options Options, clock clock.Clock) error {
	kube, err := kubeapi.New(ctx, mgr)
	if err != nil {
		return err
	}
	imageVolumes, err := imageVolumes(mgr, options.GuestDelivery)
	if err != nil {
		return err
	}
	if options.Pods.UniquePodNames, err = podname.Needed(mgr.GetRESTMapper()); err != nil {
		return err
	}
	registry, err := addMetrics(mgr, options.MetricsListen)
	if err != nil {
		return err
	}
	events := kubestatus.Events{Recorder: mgr.GetEventRecorder(name)}
	prober, err := addSaving(ctx, mgr, kube, events, &options, clock)
	if err != nil {
		return err
	}
	gate, meter := pace.NewGate(), &demand.Meter{}
	sandboxBell, poolBell := &bell.Bell{}, &bell.Bell{}
	admission := admit.New(kube, clock, sandboxBell)
	keeper := &waiting.Keeper{Kube: kube, Clock: clock, Admission: admission, PerShape: options.WaitingPods}
	policies := &policy.Reconciler{Settings: options.Network, Kube: kube, Events: events, ReleaseNamespace: options.Namespace}
	if options.Network.Mode == policy.ModeCilium {
		policies.Cilium = &cilium.Policies{Kube: kube, ClusterDomain: options.Pods.ClusterDomain, Resolvers: options.Network.Resolvers}
	}
	return errors.Join(
		policies.Register(mgr), mgr.Add(admission), keeper.Register(mgr),
		(&sandbox.Reconciler{
			Kube: kube, Events: events, Gate: gate, Clock: clock, Policies: policies,
			Admission: admission, Waiting: keeper, Bell: sandboxBell,
			Pods: options.Pods, Prober: prober, ImageVolumes: imageVolumes, Observer: observe.NewSleep(registry),
		}).Register(mgr),
		(&pool.Reconciler{
			Kube: kube, Events: events, Gate: gate, Clock: clock, Admission: admission, Demand: meter, Bell: poolBell,
		}).Register(mgr),
		(&claim.Reconciler{
			Kube: kube, Events: events, Gate: gate, Clock: clock, Policies: policies,
			Metadata: options.ClaimMetadata, MaxLifetime: options.MaxClaimLifetime, AbandonedAfter: options.AbandonedAfter,
			Admission: admission, Demand: meter, Pools: poolBell, Observer: observe.NewClaims(registry),
		}).Register(mgr),
		(&snapshot.Reconciler{Kube: kube, Clock: clock, Pods: options.Pods, Policies: policies}).Register(mgr),
		(&alert.Reconciler{
			Kube: kube, Clock: clock, Policies: policies, Recorder: alert.NewRecorder(events, registry, os.Stdout),
		}).Register(mgr),
		(&alias.Reconciler{Kube: kube, Events: events}).Register(mgr),
	)
}

func imageVolumes(mgr manager.Manager, delivery string) (func(context.Context) bool, error) {
	if delivery != deliveryAuto {
		return func(context.Context) bool { return delivery == deliveryImageVolume }, nil
	}
	server, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	return (&imagevolume.Detector{Nodes: mgr.GetClient(), Server: server}).Supported, err
}

// addProbes makes a replica ready once its cache is filled, so a rollout always has one that can take over.
func addProbes(mgr manager.Manager) error {
	return errors.Join(
		mgr.AddHealthzCheck("alive", healthz.Ping),
		mgr.AddReadyzCheck("cache", func(request *http.Request) error {
			if !mgr.GetCache().WaitForCacheSync(request.Context()) {
				return errors.New("the cache is still filling")
			}
			return nil
		}),
	)
}
