package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/lab/internal/deploy"
	"github.com/paddock-sandbox/paddock/lab/internal/host"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/outside"
	"github.com/paddock-sandbox/paddock/lab/internal/programs"
	"github.com/paddock-sandbox/paddock/lab/internal/standin"
	"github.com/paddock-sandbox/paddock/lab/internal/vmdisk"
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

func (w *workspace) setupCommand() *cobra.Command {
	var emulated bool
	cni := node.Bridge
	cmd := &cobra.Command{
		Use:   "setup [PACKAGE...]",
		Short: "Install the packages and load the kernel module that a lab needs, and any further packages",
		RunE: func(cmd *cobra.Command, packages []string) error {
			if emulated {
				packages = append(packages, vmdisk.HostPackages...)
			}
			return host.SetUp(cmd.Context(), w.cache, cni, packages)
		},
	}
	cmd.Flags().Var(&cni, "cni", cniUsage)
	cmd.Flags().BoolVar(&emulated, "vm", false, "also what an emulated node needs")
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

func (w *workspace) inCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "in [--node NAME] -- COMMAND...",
		Short: "Run a command in a node's namespaces",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lab, err := w.open()
			if err != nil {
				return err
			}
			machine, err := lab.Find(name)
			if err != nil {
				return err
			}
			if !machine.Running() {
				return fmt.Errorf("the node %s has ended", name)
			}
			inside := lab.Inside(cmd.Context(), machine, args...)
			return syscall.Exec(inside.Path, inside.Args, append(inside.Env, "TERM="+os.Getenv("TERM")))
		},
	}
	cmd.Flags().StringVar(&name, "node", "lab", "the node's name, or control-plane")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (w *workspace) nodesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "nodes",
		Short: "Print the names of the nodes that are running",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			lab, err := w.open()
			if err != nil {
				return err
			}
			for _, machine := range lab.LiveNodes() {
				fmt.Println(machine.Name())
			}
			return nil
		},
	}
}

func (w *workspace) loadCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "load " + strings.Join(standin.Large, "|") + "...",
		Short:     "Add large images to a running lab",
		ValidArgs: standin.Large,
		Args:      cobra.MatchAll(cobra.MinimumNArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, names []string) error {
			certificate, err := outside.CachedCertificate(w.cache)
			if err != nil {
				return err
			}
			archives := make([]standin.Archive, len(names))
			for i, name := range names {
				if archives[i], err = standin.Toolchain(cmd.Context(), w.checkout, w.cache, name, certificate.Authority()); err != nil {
					return err
				}
			}
			return w.change(func(lab *instance.Lab) error {
				if !lab.Running() {
					return errors.New("the lab is not running; start it with: go run ./lab up")
				}
				return deploy.StandIns(cmd.Context(), lab, archives)
			})
		},
	}
}

func (w *workspace) killNodeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kill-node NAME",
		Short: "End every process of a node with no warning, and leave its Node object",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return w.change(func(lab *instance.Lab) error { return lab.KillNode(cmd.Context(), args[0]) })
		},
	}
}

func (w *workspace) apiCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "api stop|start",
		Short:     "Stop the API server, or start it again, while the rest of the lab runs on",
		ValidArgs: []string{"stop", "start"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			return w.change(func(lab *instance.Lab) error { return lab.SwitchAPI(cmd.Context(), args[0]) })
		},
	}
}

func (w *workspace) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the lab and delete all it holds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return w.change(func(lab *instance.Lab) error {
				return errors.Join(lab.Remove(cmd.Context()), os.RemoveAll(lab.BuildDir()))
			})
		},
	}
}
