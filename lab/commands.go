package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/lab/internal/deploy"
	"github.com/paddock-sandbox/paddock/lab/internal/host"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/programs"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
	"github.com/paddock-sandbox/paddock/lab/internal/standin"
)

const cniUsage = "the pod network: bridge (with kube-router) or cilium"

func (w *workspace) checkCommand() *cobra.Command {
	cni := node.Bridge
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say whether a lab can run here, and what is missing",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return host.Check(w.cache, cni) },
	}
	cmd.Flags().Var(&cni, "cni", cniUsage)
	return cmd
}

func (w *workspace) provisionCommand() *cobra.Command {
	var apiOnly bool
	cni := node.Bridge
	cmd := &cobra.Command{
		Use:   "provision",
		Short: "Put the pinned programs in the cache and print their directory",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			need := cni.Need()
			if apiOnly {
				need = programs.APIServer
			}
			dir, err := programs.Provision(cmd.Context(), w.checkout, w.cache, need)
			if err == nil {
				fmt.Println(dir)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&apiOnly, "api-only", false, "only etcd, kube-apiserver, kube-controller-manager, kubectl, helm and SeaweedFS")
	cmd.Flags().Var(&cni, "cni", cniUsage)
	cmd.MarkFlagsMutuallyExclusive("api-only", "cni")
	return cmd
}

const maxSimulatedNodes = 1000

func (w *workspace) upCommand() *cobra.Command {
	var noInstall, imagesOnly, upstream bool
	var values []string
	var simulated int
	var cni node.CNI
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Boot the lab unless it is running, and deploy what changed",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if simulated < 0 || simulated > maxSimulatedNodes {
				return fmt.Errorf("--sim-nodes is %d; give a number from 0 to %d", simulated, maxSimulatedNodes)
			}
			if err := host.Check(w.cache, cni); err != nil {
				return err
			}
			return w.change(func(lab *instance.Lab) error {
				if err := w.boot(cmd.Context(), lab, cni); err != nil {
					return err
				}
				if simulated > 0 {
					if err := deploy.SimulatedNodes(cmd.Context(), lab, simulated); err != nil {
						return err
					}
				}
				var err error
				switch {
				case upstream:
					err = deploy.Upstream(cmd.Context(), lab)
				case imagesOnly:
					_, err = deploy.LoadParts(cmd.Context(), lab)
				case !noInstall:
					err = deploy.Paddock(cmd.Context(), lab, values)
				}
				if err != nil {
					return err
				}
				run.Progress("ready. To use it:\n  export KUBECONFIG=%q PATH=\"%s/bin:$PATH\"", lab.Kubeconfig(), lab.Dir)
				return nil
			})
		},
	}
	cmd.Flags().Var(&cni, "cni", cniUsage+" (default: that of the running lab, or bridge)")
	cmd.Flags().IntVar(&simulated, "sim-nodes", 0, "add this many simulated nodes, whose pods exist only in the API")
	cmd.Flags().BoolVar(&noInstall, "no-install", false, "leave out Paddock's images and chart")
	cmd.Flags().BoolVar(&imagesOnly, "images-only", false, "load Paddock's images, and leave the install to you")
	cmd.Flags().StringArrayVar(&values, "set", nil, "a chart value, as key=value; may be repeated")
	cmd.Flags().BoolVar(&upstream, "upstream", false, "install agent-sandbox's controller and router instead of Paddock")
	cmd.MarkFlagsMutuallyExclusive("no-install", "images-only", "set", "upstream")
	return cmd
}

// boot brings the lab as far as an empty cluster.
func (w *workspace) boot(ctx context.Context, lab *instance.Lab, cni node.CNI) error {
	if lab.Running() {
		running := cmp.Or(lab.Node.CNI, node.Bridge)
		if cni != "" && cni != running {
			return fmt.Errorf("this lab runs with --cni %s; take it down or pick another --name", running)
		}
		cni = running
	}
	dir, err := programs.Provision(ctx, w.checkout, w.cache, cni.Need())
	if err != nil {
		return err
	}
	if !lab.Running() {
		run.Progress("booting Kubernetes %s", programs.KubernetesVersion)
		if err := lab.Start(ctx, dir, cni); err != nil {
			return err
		}
	} else if lab.Node.Programs != dir {
		run.Progress("this lab runs other programs than those now pinned; take it down to change them")
	}
	if err := lab.Publish(); err != nil {
		return err
	}
	archives, err := standin.Archives(ctx, w.checkout, w.cache, lab.Node.Programs)
	if err != nil {
		return err
	}
	if err := deploy.Basics(ctx, lab, archives); err != nil {
		return err
	}
	return deploy.Wrapper(ctx, lab)
}

func (w *workspace) inCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "in -- COMMAND...",
		Short: "Run a command in the node's namespaces",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lab, err := w.open()
			if err != nil {
				return err
			}
			if !lab.Running() {
				return errors.New("the lab is not running; start it with: go run ./lab up")
			}
			inside := lab.Inside(cmd.Context(), args...)
			return syscall.Exec(inside.Path, inside.Args, append(inside.Env, "TERM="+os.Getenv("TERM")))
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (w *workspace) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the lab and delete all it holds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return w.change(func(lab *instance.Lab) error { return lab.Remove(cmd.Context()) })
		},
	}
}
