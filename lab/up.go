package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/lab/internal/deploy"
	"github.com/paddock-sandbox/paddock/lab/internal/host"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/outside"
	"github.com/paddock-sandbox/paddock/lab/internal/programs"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
	"github.com/paddock-sandbox/paddock/lab/internal/standin"
	"github.com/paddock-sandbox/paddock/lab/internal/vmdisk"
)

const maxSimulatedNodes = 1000

// upOptions are the flags of `lab up`.
type upOptions struct {
	cni                             node.CNI
	nodes, simulated                int
	defaults, noStore               bool
	noInstall, imagesOnly, upstream bool
	emulated, gateway, falseGVisor  bool
	commit                          string
	values                          []string
	// given reports whether a flag was set on the command line. If it was not, a running lab keeps its current setting.
	given func(flag string) bool
}

func (w *workspace) upCommand() *cobra.Command {
	var o upOptions
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Boot the lab unless it is running, and deploy what changed",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return w.change(func(lab *instance.Lab) error { return w.up(cmd.Context(), lab, o) })
		},
		PreRunE: func(*cobra.Command, []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			return host.Check(w.cache, o.cni)
		},
	}
	flags := cmd.Flags()
	o.given = flags.Changed
	flags.Var(&o.cni, "cni", cniUsage+" (default: that of the running lab, or bridge)")
	flags.IntVar(&o.nodes, "nodes", 1, "run this many real nodes; one that has ended is replaced by an empty one")
	flags.IntVar(&o.simulated, "sim-nodes", 0, "add this many simulated nodes, whose pods exist only in the API")
	flags.BoolVar(&o.emulated, "vm", false, "add the node vm: an emulated machine with systemd, cgroup v2 and no gVisor")
	flags.BoolVar(&o.falseGVisor, "false-gvisor", false, "on the nodes that this boots, map the handler runsc to runc")
	flags.BoolVar(&o.gateway, "gateway", false, "run Traefik as the Gateway lab, in the namespace gateway")
	flags.BoolVar(&o.defaults, "defaults", false, "install the chart's own defaults, on nodes with plain runsc")
	flags.BoolVar(&o.noStore, "no-store", false, "turn memory sleep on without the S3 store")
	flags.BoolVar(&o.noInstall, "no-install", false, "leave out Paddock's images and chart")
	flags.BoolVar(&o.imagesOnly, "images-only", false, "load Paddock's images, and leave the install to you")
	flags.StringVar(&o.commit, "commit", "", "take Paddock's images and chart from this commit instead of the checkout")
	flags.StringArrayVar(&o.values, "set", nil, "a chart value, as key=value; may be repeated")
	flags.BoolVar(&o.upstream, "upstream", false, "install agent-sandbox's controller and router instead of Paddock")
	cmd.MarkFlagsMutuallyExclusive("no-install", "images-only", "set", "upstream")
	cmd.MarkFlagsMutuallyExclusive("commit", "upstream")
	return cmd
}

func (o upOptions) validate() error {
	switch {
	case o.simulated < 0 || o.simulated > maxSimulatedNodes:
		return fmt.Errorf("--sim-nodes is %d; give a number from 0 to %d", o.simulated, maxSimulatedNodes)
	case o.nodes < 1 || o.nodes > node.MaxNodes:
		return fmt.Errorf("--nodes is %d; give a number from 1 to %d", o.nodes, node.MaxNodes)
	case (o.nodes > 1 || o.emulated) && o.cni == node.Cilium:
		return errors.New("a lab with Cilium has one node; leave out --nodes and --vm, or --cni cilium")
	case o.defaults && o.given("no-store") && !o.noStore:
		return errors.New("the chart's defaults have no store; leave out --defaults or --no-store=false")
	}
	return nil
}

// inherit copies a running lab's settings into o. It refuses flags that would change a setting that is fixed at boot.
func (o *upOptions) inherit(lab *instance.Lab) error {
	const remedy = "take it down or pick another --name"
	cni, defaults := cmp.Or(lab.Node.CNI, node.Bridge), lab.Node.PlainRunsc
	switch {
	case o.given("cni") && o.cni != cni:
		return fmt.Errorf("this lab runs with --cni %s; %s", cni, remedy)
	case o.given("defaults") && o.defaults != defaults:
		return fmt.Errorf("this lab runs with --defaults=%t; %s", defaults, remedy)
	case o.given("no-store") && defaults && !o.defaults:
		return fmt.Errorf("this lab runs with --defaults, so it has no memory sleep and no store; %s", remedy)
	case o.given("nodes") && o.nodes < lab.OrdinaryNodes():
		return fmt.Errorf("this lab has %d nodes and can't shrink; %s", lab.OrdinaryNodes(), remedy)
	}
	o.cni, o.defaults = cni, defaults
	if !o.given("no-store") {
		o.noStore = lab.NoStore
	}
	return o.validate()
}

func (w *workspace) up(ctx context.Context, lab *instance.Lab, o upOptions) (err error) {
	if lab.Running() {
		if err := o.inherit(lab); err != nil {
			return err
		}
	}
	source := w.checkout
	if o.commit != "" {
		if source, err = deploy.Source(ctx, w.checkout, w.cache, o.commit); err != nil {
			return err
		}
	}
	// Compile Paddock in the background, while the lab's own programs are built and the lab boots.
	compiled := make(chan error, 1)
	go func() {
		if o.noInstall {
			compiled <- nil
		} else {
			compiled <- deploy.Compile(ctx, lab, source)
		}
	}()
	if err = w.boot(ctx, lab, o); err == nil {
		err = w.prepareNodes(ctx, lab, source, o)
	}
	if err = errors.Join(err, <-compiled); err != nil {
		return err
	}
	switch {
	case o.upstream:
		err = deploy.Upstream(ctx, lab)
	case o.imagesOnly:
		_, err = deploy.LoadParts(ctx, lab, source)
	case !o.noInstall:
		err = deploy.Paddock(ctx, lab, source, o.values)
	}
	if err != nil {
		return err
	}
	run.Progress("ready. To use it:\n  export KUBECONFIG=%q PATH=\"%s/bin:$PATH\"", lab.Kubeconfig(), lab.Dir)
	return nil
}

// boot starts the control plane and the nodes, unless they are running.
func (w *workspace) boot(ctx context.Context, lab *instance.Lab, o upOptions) error {
	dir, err := programs.Provision(ctx, w.checkout, w.cache, o.cni.Need())
	if err != nil {
		return err
	}
	wasRunning := lab.Running()
	if wasRunning {
		err = lab.SwitchAPI(ctx, "start")
	} else {
		run.Progress("booting Kubernetes %s", programs.KubernetesVersion)
		err = lab.Start(ctx, dir, o.cni, o.defaults)
	}
	if err != nil {
		return err
	}
	if lab.Node.Programs != dir {
		run.Progress("this lab runs other programs than those now pinned; take it down to change them")
	}
	if err := errors.Join(lab.SetNoStore(o.noStore), lab.Publish()); err != nil {
		return err
	}
	if !wasRunning || o.given("nodes") {
		if err := lab.StartNodes(ctx, o.nodes, o.falseGVisor); err != nil {
			return err
		}
	}
	if o.emulated {
		root, err := vmdisk.Root(ctx, w.cache)
		if err != nil {
			return err
		}
		return lab.StartEmulated(ctx, root)
	}
	for _, m := range lab.Nodes {
		if !m.Running() {
			run.Progress("the node %s has ended; to replace it, add --nodes %d or --vm", m.Name(), lab.OrdinaryNodes())
		}
	}
	return nil
}

// prepareNodes turns a booted lab into a usable cluster without Paddock's chart. It installs the runsc wrapper, the
// simulated internet's files, the stand-in images and DNS, and any gateway or simulated nodes.
func (w *workspace) prepareNodes(ctx context.Context, lab *instance.Lab, source string, o upOptions) error {
	// Install the wrapper first, because a pending gVisor pod may be scheduled to a new node at once, and needs it.
	if !o.defaults {
		if err := deploy.Wrapper(ctx, lab, source); err != nil {
			return err
		}
	}
	certificate, err := outside.CachedCertificate(w.cache)
	if err != nil {
		return err
	}
	if err := lab.Node.Outside().Publish(certificate); err != nil {
		return err
	}
	archives, err := standin.Archives(ctx, w.checkout, w.cache, lab.Node.Programs, certificate.Authority())
	if err != nil {
		return err
	}
	err = deploy.Basics(ctx, lab, archives)
	if err == nil && o.gateway {
		err = deploy.Gateway(ctx, lab, w.cache)
	}
	if err == nil && o.simulated > 0 {
		err = deploy.SimulatedNodes(ctx, lab, o.simulated)
	}
	return err
}
