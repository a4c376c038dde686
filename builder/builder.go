// Package builder runs SandboxBuilds. It is the only component that holds the registry's credential, so it never runs a
// build's code itself: the steps run in a sandbox, which the builder reaches through the router like any client.
package builder

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/builder/internal/job"
	"github.com/paddock-sandbox/paddock/builder/internal/queue"
	"github.com/paddock-sandbox/paddock/builder/internal/registry"
	"github.com/paddock-sandbox/paddock/builder/internal/uploads"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/crdwait"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

// Run runs the builder with the given command-line arguments until ctx ends. Builds that are unfinished by then are
// resumed by the next builder that starts.
func Run(ctx context.Context, args []string) error {
	o, err := parseFlags(args)
	if errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	images, err := registry.New(o.registry, o.baseRegistries, o.caFile)
	if err != nil {
		return err
	}
	config, err := kubeconfig.Load("", "")
	if err != nil {
		return err
	}
	config.QPS, config.UserAgent = -1, "paddock-builder"
	if err := crdwait.Await(ctx, config, v1alpha1.GroupVersion.WithKind("SandboxBuild")); err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme: scheme.New(), Cache: cache.Options{DefaultTransform: queue.Trim},
		Metrics: metrics.Options{BindAddress: "0"}, HealthProbeBindAddress: o.healthListen,
	})
	if err != nil {
		return err
	}
	// This client bypasses the cache. Apart from the queue's list of builds, the builder reads few objects, and it
	// needs those to be up to date.
	kube, kubeErr := kubeclient.New(config, kubeclient.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	sandboxes, sandboxesErr := client.New(client.Options{Config: config, RouterNamespace: o.namespace})
	if err := errors.Join(kubeErr, sandboxesErr); err != nil {
		return err
	}
	builds := &queue.Queue{Most: o.concurrent, Runner: &job.Runner{Kube: kube, Sandboxes: sandboxes, Registry: images, Limits: o.limits}}
	defer builds.Wait()
	files := &uploads.Handler{Kube: kube, Registry: images, Router: "system:serviceaccount:" + o.namespace + ":paddock-router", MaxBytes: o.maxUpload}
	if err := errors.Join(
		builds.Register(ctx, mgr),
		mgr.Add(&manager.Server{Name: "uploads", Server: &http.Server{Addr: o.listen, Handler: files, ReadHeaderTimeout: time.Minute, ReadTimeout: time.Hour}}),
		mgr.AddHealthzCheck("alive", healthz.Ping), mgr.AddReadyzCheck("alive", healthz.Ping),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
