package node

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/paddock-sandbox/paddock/node/internal/alert"
	"github.com/paddock-sandbox/paddock/node/internal/falco"
	"github.com/paddock-sandbox/paddock/node/internal/rules"
	"github.com/paddock-sandbox/paddock/node/internal/runsc"
	"github.com/paddock-sandbox/paddock/node/internal/watch"
)

type detectionOptions struct {
	gvisor                            bool
	rulesFile                         string
	falcoAddress, falcoDir, falcoHost string
	falcoSocket                       string
}

func (o detectionOptions) enabled() bool {
	return o.gvisor || o.falcoAddress != "" || o.falcoSocket != ""
}

func newReporter(ctx context.Context, mgr manager.Manager, registry prometheus.Registerer) (*alert.Reporter, error) {
	// The reporter has limits of its own. One that all namespaces shared would let a noisy one delay the rest.
	unlimited := rest.CopyConfig(mgr.GetConfig())
	unlimited.QPS = -1
	writer, err := client.New(unlimited, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, err
	}
	return alert.NewReporter(ctx, writer, registry), nil
}

func addDetection(
	mgr manager.Manager, o detectionOptions, runtime *runsc.Runtime,
	reporter *alert.Reporter, registry prometheus.Registerer,
) (err error) {
	if o.gvisor {
		watcher := &watch.Watcher{Runtime: runtime, Pods: mgr.GetClient(), Report: reporter.Report}
		if watcher.Rules, err = loadRules(o.rulesFile); err != nil {
			return err
		}
		watcher.RegisterMetrics(registry)
		if err := mgr.Add(watcher); err != nil {
			return err
		}
	}
	return addFalco(mgr, o, falco.NewIntake(mgr.GetClient(), reporter.Report, registry))
}

func loadRules(file string) (set *rules.Set, err error) {
	var amendments []byte
	if file != "" {
		if amendments, err = os.ReadFile(file); err != nil {
			return nil, err
		}
	}
	if set, err = rules.Load(amendments, os.Getenv("KUBERNETES_SERVICE_HOST")); err != nil {
		return nil, fmt.Errorf("node.detection.rules: %w", err)
	}
	return set, nil
}

func addFalco(mgr manager.Manager, o detectionOptions, intake *falco.Intake) error {
	if o.falcoSocket != "" {
		if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			intake.Subscribe(ctx, o.falcoSocket)
			return nil
		})); err != nil {
			return err
		}
	}
	if o.falcoAddress == "" {
		return nil
	}
	credential, err := falco.Credential(o.falcoDir, o.falcoHost)
	if err != nil {
		return fmt.Errorf("make Falco's credential: %w", err)
	}
	listener, err := net.Listen("tcp", o.falcoAddress)
	if err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return intake.ServeHTTPS(ctx, listener, credential) }))
}
