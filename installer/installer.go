//go:build linux

// Package installer installs, upgrades and removes gVisor on a node.
package installer

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock-sandbox/paddock/installer/internal/agent"
	"github.com/paddock-sandbox/paddock/installer/internal/host"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
)

// Run runs one of three modes. With flags, it is the installer's pod. With "prove", it is the test pod that shows that
// gVisor works. With host.Command, it runs one step on the node itself, outside any pod.
func Run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "prove":
		return prove(ctx)
	case len(args) == 1 && args[0] == host.Command:
		return host.Serve(ctx, os.Stdin, os.Stdout)
	}
	options, err := parseFlags(args)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	config, err := kubeconfig.Load("", "")
	if err != nil {
		return err
	}
	installer, err := agent.New(config, options, host.Call)
	if err != nil {
		return err
	}
	go installer.Run(ctx)
	return serveReadiness(ctx, installer.Ready)
}

func parseFlags(args []string) (o agent.Options, err error) {
	flags := flag.NewFlagSet("paddock-installer", flag.ContinueOnError)
	flags.StringVar(&o.Node, "node", "", "the name of this node")
	flags.StringVar(&o.Namespace, "namespace", "", "the release's namespace")
	flags.Func("selector", "labels of the nodes that should have gVisor, as key=value,...", func(text string) (err error) {
		o.Selector, err = labels.Parse(text)
		return err
	})
	flags.BoolVar(&o.MemorySleep, "memory-sleep", false, "also label the node for memory sleep")
	flags.StringVar(&o.Payload, "payload", "/", "the folder that holds runsc, its shim and the wrapper")
	flags.StringVar(&o.RunscRoot, "runsc-root", "/run/containerd/runsc/k8s.io", "runsc's state folder, mounted at the path that it has on the node")
	flags.DurationVar(&o.ProofTimeout, "proof-timeout", 4*time.Minute, "how long a pod may take to start in the new gVisor")
	flags.StringVar(&o.Settings.StateDir, "state-dir", "/var/lib/paddock", "the folder for gVisor, mounted at the path that it has on the node")
	flags.StringVar(&o.Settings.Handler, "handler", "runsc", "gVisor's name in containerd")
	flags.StringVar(&o.Settings.Options, "runtime-options", "", "more lines for the runtime's table in containerd's config")
	o.RunscFlags = map[string]string{}
	flags.Func("runsc-flag", "a flag for runsc, as name=value; repeat for more", func(text string) error {
		name, value, _ := strings.Cut(text, "=")
		o.RunscFlags[strings.TrimLeft(name, "-")] = value
		return nil
	})
	flags.StringVar(&o.Settings.Config, "containerd-config", "", "containerd's config file; by default the usual one")
	flags.StringVar(&o.Settings.Socket, "containerd-socket", "", "containerd's socket; by default the usual one")
	flags.StringVar(&o.Settings.Unit, "containerd-unit", "", "the systemd unit that runs containerd; by default the usual one")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; paddock-installer takes only flags", flags.Arg(0))
	case o.Node == "" || o.Namespace == "" || o.Selector == nil || !filepath.IsAbs(o.Settings.StateDir):
		return o, errors.New("give --node, --namespace, --selector, and an absolute --state-dir")
	}
	return o, nil
}

// prove runs the test pod. It serves a passing readiness probe inside gVisor, and fails anywhere else.
func prove(ctx context.Context) error {
	if _, err := os.Stat("/proc/sentry-meminfo"); err != nil {
		return fmt.Errorf("this pod is not in gVisor: %w", err)
	}
	return serveReadiness(ctx, func() bool { return true })
}

func serveReadiness(ctx context.Context, ready func() bool) error {
	server := &http.Server{Addr: ":8081", ReadTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "gVisor is not ready on this node", http.StatusServiceUnavailable)
		}
	})}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
