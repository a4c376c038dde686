package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/admin/tenant"
)

const gitopsUsage = "commit to this Git checkout, for Argo CD, and leave the cluster alone"

func newTenantCommand(clusterFlags *clusterFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tenant",
		Short: "Give teams and agents fenced namespaces with quotas",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newTenantCreateCommand(clusterFlags), newTenantUpdateCommand(clusterFlags),
		newTenantListCommand(clusterFlags), newTenantDeleteCommand(clusterFlags))
	return cmd
}

func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one tenant, as in `%s research`", cmd.CommandPath())
	}
	return nil
}

func newTenantCreateCommand(clusterFlags *clusterFlags) *cobra.Command {
	var request tenant.Request
	var gitops string
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create the namespace agent-NAME, with its quota, fence and a warm pool",
		Example: `  paddock tenant create research --cpu 4 --memory 8Gi --pods 40 --service ai/litellm
  paddock tenant create research --gitops ~/src/platform`,
		Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			if cmd.Flags().Changed("router-namespace") {
				request.PaddockNamespace = clusterFlags.routerNamespace
			}
			spec, err := request.Render()
			if err != nil {
				return err
			}
			// Check Changed and not the value, so that --gitops "$UNSET" never writes to the cluster.
			if cmd.Flags().Changed("gitops") {
				return announce(cmd, tenant.Checkout(gitops).Add(cmd.Context(), spec), "Committed tenant %s. Push to create it.", spec.Name)
			}
			kube, _, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			return announce(cmd, tenant.Create(cmd.Context(), kube, spec), "Created tenant %s, in the namespace %s.", spec.Name, tenant.Namespace(spec.Name))
		},
	}
	registerTenantValues(cmd, &request, [4]string{" (default 500m)", " (default 512Mi)", " (default 10)", " (default 10Gi)"})
	cmd.Flags().StringVar(&gitops, "gitops", "", gitopsUsage)
	return cmd
}

// registerTenantValues adds the flags that tenant create and tenant update share. defaults holds the text to append to
// the help of --cpu, --memory, --pods and --storage.
func registerTenantValues(cmd *cobra.Command, request *tenant.Request, defaults [4]string) {
	flags := cmd.Flags()
	flags.StringVar(&request.CPU, "cpu", "", "CPU that its pods may request together"+defaults[0])
	flags.StringVar(&request.Memory, "memory", "", "memory that they may request together"+defaults[1])
	flags.StringVar(&request.Pods, "pods", "", "`number` of pods, spares included"+defaults[2])
	flags.StringVar(&request.Storage, "storage", "", "size of all its volumes together"+defaults[3])
	flags.BoolFunc("allow-root", "let its sandboxes run as root, which template builds need", func(text string) error {
		allow, err := strconv.ParseBool(text)
		request.AllowRoot = &allow
		return err
	})
	flags.StringArrayVar(&request.Services, "service", nil, "`NAMESPACE/NAME` of a Service to open, named litellm, qdrant, postgresql or valkey; repeat for more")
	flags.StringArrayVarP(&request.Files, "values", "f", nil, "`file` with any values of the tenant chart; flags win over it")
}

func newTenantUpdateCommand(clusterFlags *clusterFlags) *cobra.Command {
	var request tenant.Request
	var gitops string
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a tenant's quota, services or other values",
		Long: `Change the values that you give, and keep everything else, such as edits made with kubectl
or paddock allow. --service adds to the services, and a list in a file replaces that list.
A lower quota stops no pod that is running.`,
		Example: `  paddock tenant update research --memory 16Gi --service ai/qdrant
  paddock tenant update research --pods 80 --gitops ~/src/platform`,
		Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			if cmd.Flags().Changed("router-namespace") {
				request.PaddockNamespace = clusterFlags.routerNamespace
			}
			if request.CPU+request.Memory+request.Pods+request.Storage+request.PaddockNamespace == "" && request.AllowRoot == nil && len(request.Services)+len(request.Files) == 0 {
				return fmt.Errorf("say what to change, as in `%s %s --memory 4Gi`", cmd.CommandPath(), request.Name)
			}
			if cmd.Flags().Changed("gitops") {
				changed, err := tenant.Checkout(gitops).Update(cmd.Context(), request)
				if !changed {
					return announce(cmd, err, "Tenant %s already has those values.", request.Name)
				}
				return announce(cmd, err, "Committed the change to tenant %s. Push to apply it.", request.Name)
			}
			kube, _, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			changed, err := tenant.Update(cmd.Context(), kube, request)
			if len(changed) == 0 {
				return announce(cmd, err, "Tenant %s already has those values.", request.Name)
			}
			return announce(cmd, err, "Updated tenant %s: %s.", request.Name, strings.Join(changed, ", "))
		},
	}
	registerTenantValues(cmd, &request, [4]string{})
	cmd.Flags().StringVar(&gitops, "gitops", "", gitopsUsage)
	return cmd
}

func newTenantListCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the tenants, with what they use of their quotas",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			kube, _, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			tenants, err := tenant.List(cmd.Context(), kube)
			if err != nil {
				return err
			}
			rows := newTable(false, "NAME", "NAMESPACE", "STATUS", "CPU", "MEMORY", "PODS")
			for _, t := range tenants {
				rows.add("", t.Name, t.Namespace, string(t.Status), fmt.Sprint(t.CPU), fmt.Sprint(t.Memory), fmt.Sprint(t.Pods))
			}
			return show(cmd, output, tenants, rows, "there are no tenants; make one with `paddock tenant create NAME`")
		},
	}
	output.register(cmd)
	return cmd
}

func newTenantDeleteCommand(clusterFlags *clusterFlags) *cobra.Command {
	var gitops string
	var force bool
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a tenant and everything in its namespace",
		Args:  oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			if cmd.Flags().Changed("gitops") {
				return announce(cmd, tenant.Checkout(gitops).Remove(cmd.Context(), name), "Committed the removal of tenant %s. Push to delete it, with its sandboxes and volumes.", name)
			}
			kube, _, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			return announce(cmd, tenant.Delete(cmd.Context(), kube, name, force), "Deleted tenant %s.", name)
		},
	}
	cmd.Flags().StringVar(&gitops, "gitops", "", gitopsUsage)
	cmd.Flags().BoolVar(&force, "force", false, "delete it even if it has sandboxes in use, other pods or volumes")
	return cmd
}

// announce prints the message if outcome is nil, and returns outcome.
func announce(cmd *cobra.Command, outcome error, format string, args ...any) error {
	if outcome == nil {
		fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
	}
	return outcome
}
