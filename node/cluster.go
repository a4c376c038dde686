package node

import (
	"context"
	"fmt"
	"path"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/crdwait"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
	"github.com/paddock-sandbox/paddock/node/internal/bucket"
	"github.com/paddock-sandbox/paddock/node/internal/runsc"
	"github.com/paddock-sandbox/paddock/node/internal/sleep"
)

// serveCluster runs the jobs that follow this node's sandboxes.
func serveCluster(ctx context.Context, o options, registry prometheus.Registerer, started func()) error {
	cluster, err := kubeconfig.Load(o.kubeconfig, "")
	if err != nil {
		return err
	}
	cluster.UserAgent, cluster.QPS, cluster.Burst = "paddock-node", 100, 200
	if err := crdwait.Await(ctx, cluster, v1alpha1.GroupVersion.WithKind("SandboxSnapshot"), v1alpha1.GroupVersion.WithKind("SandboxAlert")); err != nil {
		return err
	}
	runtime := &runsc.Runtime{Path: o.runsc, Root: o.runscRoot, Installed: runscdir.In(o.stateDir)}
	agent := &sleep.Agent{Node: o.node, Namespace: o.namespace, Address: o.address, StateDir: o.stateDir, Limits: o.limits}
	if o.memorySleep {
		agent.Runtime, agent.KubeletPods = runtime, o.kubeletPods
	}
	cached := agent.Cache()
	cached[&corev1.Pod{}] = cache.ByObject{
		Label: labels.SelectorFromSet(labels.Set{api.LabelSandbox: "true"}), Field: fields.OneTermEqualSelector("spec.nodeName", o.node),
	}
	mgr, err := manager.New(cluster, manager.Options{
		Scheme:     scheme.New(),
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		Cache:      cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ByObject: cached},
	})
	if err != nil {
		return err
	}
	if o.sleeps() {
		if agent.Store, err = openStore(ctx, mgr.GetAPIReader(), o.store); err != nil {
			return err
		}
		if err := agent.Register(mgr, registry); err != nil {
			return err
		}
	}
	if o.detection.enabled() {
		reporter, err := newReporter(ctx, mgr, registry)
		if err != nil {
			return err
		}
		if o.sleeps() {
			reporter.Hold = agent.HoldForAlert
		}
		if err := addDetection(mgr, o.detection, runtime, reporter, registry); err != nil {
			return err
		}
	}
	// Asking for the pods here makes every job wait until they are known.
	if _, err := mgr.GetCache().GetInformer(ctx, &corev1.Pod{}); err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc(func(context.Context) error { started(); return nil })); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// openStore gives each cluster a prefix of its own, since an object that the cluster does not know gets deleted.
func openStore(ctx context.Context, cluster client.Reader, store bucket.Config) (*bucket.Bucket, error) {
	if store.Endpoint == "" {
		return nil, nil
	}
	var system corev1.Namespace
	if err := cluster.Get(ctx, client.ObjectKey{Name: "kube-system"}, &system); err != nil {
		return nil, fmt.Errorf("identify the cluster: %w", err)
	}
	store.Prefix = path.Join(store.Prefix, string(system.UID))
	return bucket.New(store)
}
