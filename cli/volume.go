package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
	"github.com/paddock-sandbox/paddock/internal/kube/volumestore"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

func registerVolumes(cmd *cobra.Command, mounts *[]client.VolumeMount) {
	cmd.Flags().FuncP("volume", "v", "`NAME:PATH[:ro]` mounts a volume, at the cost of a cold start; repeat for more", func(text string) error {
		parts := strings.Split(text, ":")
		if len(parts) < 2 || len(parts) > 3 || (len(parts) == 3 && parts[2] != "ro" && parts[2] != "rw") {
			return errors.New("write it as NAME:PATH or NAME:PATH:ro, such as data:/data")
		}
		*mounts = append(*mounts, client.VolumeMount{Name: parts[0], Path: parts[1], ReadOnly: slices.Contains(parts[2:], "ro")})
		return nil
	})
}

func newVolumeCommand(clusterFlags *clusterFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "volume",
		Short: "Manage volumes, whose files outlive sandboxes",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newVolumeCreateCommand(clusterFlags), newVolumeListCommand(clusterFlags), newVolumeDeleteCommand(clusterFlags))
	return cmd
}

func newVolumeCreateCommand(clusterFlags *clusterFlags) *cobra.Command {
	var kind volumestore.Kind
	var size string
	cmd := &cobra.Command{
		Use:   "create [flags] NAME",
		Short: "Make a volume that the namespace's sandboxes can mount",
		Example: `  paddock volume create -n agent-sandbox data --size 5Gi
  paddock create -n agent-sandbox --volume data:/data`,
		Args: needs(1, 1, "name the volume", "data"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if kind.Size, err = resource.ParseQuantity(size); err != nil || kind.Size.Value() < 1e6 {
				return fmt.Errorf("--size is %q; give it with a unit, such as 5Gi", size)
			}
			if err := volumes.CheckName(args[0]); err != nil {
				return err
			}
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			if err = kube.Create(cmd.Context(), volumestore.New(cluster.namespace, args[0], kind)); apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("%w; choose another name, or see it with `paddock volume list -n %s`", err, cluster.namespace)
			} else if err != nil {
				return err
			}
			notify(cmd, "made the volume %s; mount it with `paddock create -n %s --volume %[1]s:/data`", args[0], cluster.namespace)
			return nil
		},
	}
	cmd.Flags().StringVar(&size, "size", "1Gi", "how much it holds")
	cmd.Flags().StringVar(&kind.StorageClass, "class", "", "its StorageClass (default: the cluster's)")
	cmd.Flags().BoolVar(&kind.Shared, "shared", false, "let sandboxes on several nodes mount it at once, which its class has to support")
	return cmd
}

type volumeJSON struct {
	Name    string    `json:"name"`
	Size    string    `json:"size"`
	Shared  bool      `json:"shared"`
	Phase   string    `json:"phase"`
	UsedBy  []string  `json:"usedBy"`
	Created time.Time `json:"created"`
}

func newVolumeListCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "list [flags]",
		Aliases: []string{"ls"},
		Short:   "List volumes, and the sandboxes that have them",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			found, listErr := volumestore.List(cmd.Context(), kube, cluster.namespace)
			users, usersErr := volumestore.Users(cmd.Context(), kube, cluster.namespace)
			if err := errors.Join(listErr, usersErr); err != nil {
				return err
			}
			list, t := []volumeJSON{}, newTable(false, "NAME", "SIZE", "SHARED", "PHASE", "AGE", "USED-BY")
			for _, volume := range found {
				v := volumeJSON{
					Name: volume.Name, Size: volume.Spec.Resources.Requests.Storage().String(), Phase: string(volume.Status.Phase),
					Shared: slices.Contains(volume.Spec.AccessModes, corev1.ReadWriteMany), Created: volume.CreationTimestamp.UTC(),
					UsedBy: append([]string{}, users[kubeclient.ObjectKeyFromObject(&volume)]...),
				}
				list = append(list, v)
				t.add("", v.Name, v.Size, fmt.Sprint(v.Shared), v.Phase, display.Age(v.Created), display.Shorten(strings.Join(v.UsedBy, ","), 60))
			}
			return show(cmd, output, list, t, "no volumes in namespace "+cluster.namespace+"; make one with `paddock volume create`")
		},
	}
	output.register(cmd)
	return cmd
}

func newVolumeDeleteCommand(clusterFlags *clusterFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Delete a volume with its files, unless a sandbox has it",
		Args:    needs(1, 1, "name the volume", "data"),
		RunE: func(cmd *cobra.Command, args []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			volume, err := volumestore.Get(cmd.Context(), kube, cluster.namespace, args[0])
			if err == nil {
				err = volumestore.Delete(cmd.Context(), kube, volume)
			}
			if err == nil {
				notify(cmd, "the volume %s is deleted", args[0])
			}
			return err
		},
	}
}
