package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
)

func newKeyCommand(clusterFlags *clusterFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Manage the API keys with which E2B's SDKs use a namespace",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newKeyCreateCommand(clusterFlags), newKeyListCommand(clusterFlags), newKeyDeleteCommand(clusterFlags))
	return cmd
}

func newKeyCreateCommand(clusterFlags *clusterFlags) *cobra.Command {
	key := &v1alpha1.SandboxKey{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SandboxKey"}}
	var ttl time.Duration
	var manifest string
	cmd := &cobra.Command{
		Use:   "create [flags] NAME",
		Short: "Make a key, and print it",
		Long:  "Make a key for one namespace, and print it on standard output. Only its hash is\nstored, so it cannot be shown again.",
		Example: `  export E2B_API_KEY=$(paddock key create -n agent-sandbox backend --ttl 720h)
  paddock key create -n agent-research backend --manifest keys/backend.yaml`,
		Args: needs(1, 1, "name the key", "backend"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch key.Name = args[0]; {
			case len(validation.IsDNS1123Label(key.Name)) > 0:
				return fmt.Errorf("the name %.80q must be up to 63 lower-case letters, digits and hyphens", key.Name)
			case key.Spec.MaxSandboxes < 1 || key.Spec.RequestsPerSecond < 1:
				return errors.New("--max-sandboxes and --rate must be at least 1")
			case cmd.Flags().Changed("ttl") && ttl < time.Second:
				return errors.New("--ttl must be at least 1s; leave it out for a key that does not expire")
			case ttl > 0:
				key.Spec.Expires = new(metav1.NewTime(time.Now().Add(ttl)))
			}
			var secret string
			var err error
			// Check Changed and not the value, so that --manifest "$UNSET" fails instead of writing to the cluster.
			if cmd.Flags().Changed("manifest") {
				secret, err = writeKey(key, clusterFlags.overrides.Context.Namespace, manifest)
			} else {
				secret, err = storeKey(cmd, clusterFlags, key)
			}
			if err != nil {
				return err
			}
			notify(cmd, "made the key %s for the namespace %s; keep it, since it cannot be shown again", key.Name, key.Namespace)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
			return err
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&ttl, "ttl", 0, "how long the key works (default: until it is deleted)")
	flags.Int32Var(&key.Spec.MaxSandboxes, "max-sandboxes", 100, "how many of its sandboxes may exist at once")
	flags.Int32Var(&key.Spec.RequestsPerSecond, "rate", 50, "calls of the sandbox API that it may make each second")
	flags.StringVar(&manifest, "manifest", "", "write its SandboxKey to this new `file`, for GitOps, and leave the cluster alone")
	return cmd
}

// generateKey returns a new API key for the namespace, and sets the namespace and the key's hash on the object.
func generateKey(object *v1alpha1.SandboxKey, namespace string) string {
	secret := apikey.New(namespace)
	object.Namespace, object.Spec.Hash = namespace, apikey.Hash(secret)
	return secret
}

func storeKey(cmd *cobra.Command, clusterFlags *clusterFlags, key *v1alpha1.SandboxKey) (string, error) {
	kube, cluster, err := clusterFlags.connectWithKube(cmd)
	if err != nil {
		return "", err
	}
	secret := generateKey(key, cluster.namespace)
	if err = kube.Create(cmd.Context(), key); apierrors.IsAlreadyExists(err) {
		err = fmt.Errorf("%w; choose another name, or revoke that key with `paddock key delete -n %s %s`", err, key.Namespace, key.Name)
	}
	return secret, err
}

func writeKey(key *v1alpha1.SandboxKey, namespace, path string) (string, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", errors.New("a key works in one namespace only; name it with --namespace")
	}
	secret := generateKey(key, namespace)
	text, err := yaml.Marshal(key)
	if err != nil {
		return "", err
	}
	// Never overwrite a manifest, because that would revoke the key that it holds.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", fmt.Errorf("--manifest must name a new file in a folder that exists: %w", err)
	}
	_, err = file.Write(text)
	return secret, errors.Join(err, file.Close())
}

func newKeyListCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	var everywhere bool
	cmd := &cobra.Command{
		Use:     "list [flags]",
		Aliases: []string{"ls"},
		Short:   "List keys and their limits",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			if everywhere {
				cluster.namespace = ""
			}
			var keys v1alpha1.SandboxKeyList
			if err := kube.List(cmd.Context(), &keys, kubeclient.InNamespace(cluster.namespace)); err != nil {
				return err
			}
			t := newTable(everywhere, "NAME", "MAX-SANDBOXES", "RATE", "EXPIRES", "AGE")
			for _, key := range keys.Items {
				expires := "never"
				if key.Expired() {
					expires = "expired"
				} else if key.Spec.Expires != nil {
					expires = key.Spec.Expires.UTC().Format(time.RFC3339)
				}
				t.add(key.Namespace, key.Name, strconv.Itoa(int(key.Spec.MaxSandboxes)), strconv.Itoa(int(key.Spec.RequestsPerSecond)), expires, display.Age(key.CreationTimestamp.Time))
			}
			return show(cmd, output, keys.Items, t, "no keys")
		},
	}
	output.register(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list the keys of every namespace")
	return cmd
}

func newKeyDeleteCommand(clusterFlags *clusterFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Revoke a key, and the access tokens and links that were made with it",
		Long:    "Revoke a key, and the access tokens and links that were made with it. Its\nsandboxes stay, and the namespace's other keys can connect to them.",
		Args:    needs(1, 1, "name the key", "backend"),
		RunE: func(cmd *cobra.Command, args []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			err = kube.Delete(cmd.Context(), &v1alpha1.SandboxKey{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.namespace, Name: args[0]}})
			if apierrors.IsNotFound(err) {
				return fmt.Errorf("%w; see `paddock key list -n %s`", err, cluster.namespace)
			} else if err == nil {
				notify(cmd, "the key %s is revoked", args[0])
			}
			return err
		},
	}
}
