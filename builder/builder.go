// Package builder carries SandboxBuilds out. It alone holds the registry's credential, and runs no code of a build's:
// the steps run in a sandbox, which it reaches through the router as any client would.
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

// Run builds as the command-line arguments say until ctx ends. The next builder takes up the builds that it leaves.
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
	// Only builds are cached, since the builder reads little else and that must be current.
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
