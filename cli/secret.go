package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/admin/secret"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
	"github.com/paddock-sandbox/paddock/internal/wire/egresssecret"
)

func newSecretCommand(clusterFlags *clusterFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret",
		Short: "Manage the credentials that sandboxes can use and cannot read",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newSecretCreateCommand(clusterFlags), newSecretListCommand(clusterFlags), newSecretDeleteCommand(clusterFlags))
	return cmd
}

type secretFlags struct {
	hosts, headers      []string
	env, file, policy   string
	everyone, replacing bool
}

func newSecretCreateCommand(clusterFlags *clusterFlags) *cobra.Command {
	var f secretFlags
	cmd := &cobra.Command{
		Use:   "create [flags] NAME",
		Short: "Store a credential, and offer it to sandboxes",
		Long: `Store a credential from standard input or a file as a Kubernetes Secret, let egress read
the namespace's Secrets, and offer it in a SandboxPolicy together with its hosts.
A sandbox asks for it with create --secret. Its commands get a placeholder, which
egress replaces in HTTPS requests to those hosts.`,
		Example: `  paddock secret create -n agent-sandbox llm --host api.example.com --env LLM_KEY < key.txt
  paddock secret create -n agent-sandbox llm --replace --from-file new-key.txt`,
		Args: needs(1, 1, "name the secret", "llm --host api.example.com --env LLM_KEY"),
		RunE: func(cmd *cobra.Command, args []string) error { return f.create(cmd, clusterFlags, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.hosts, "host", nil, "`hosts` that it may be sent to, each with its port if that is not 443")
	flags.StringVar(&f.env, "env", "", "the `variable` in which commands get its placeholder")
	flags.StringVar(&f.file, "from-file", "", "read it from this `file` (default: standard input)")
	flags.StringSliceVar(&f.headers, "header", nil, "`headers` that it may be put in (default "+strings.Join(egresssecret.DefaultHeaders, ",")+")")
	flags.StringVar(&f.policy, "policy", v1alpha1.DefaultPolicy, "the SandboxPolicy to add it to, or '' for none")
	flags.BoolVar(&f.everyone, "all-sandboxes", false, "give it to every sandbox under the policy, without their asking")
	flags.BoolVar(&f.replacing, "replace", false, "give a secret that exists a new value; the rest changes only as other flags say")
	return cmd
}

func (f *secretFlags) create(cmd *cobra.Command, clusterFlags *clusterFlags, name string) error {
	if len(f.hosts) == 0 && !f.replacing {
		return errors.New("say where it may be sent, as in --host api.example.com")
	}
	if f.env != "" && len(validation.IsCIdentifier(f.env)) > 0 {
		return errors.New("--env takes the name of a variable alone, such as LLM_KEY; the value comes from standard input or --from-file")
	}
	kube, cluster, err := clusterFlags.connectWithKube(cmd)
	if err != nil {
		return err
	}
	value, err := f.readValue(cmd)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Minute)
	defer cancel()
	store := secret.Create
	if f.replacing {
		store = secret.Replace
	}
	parsed, err := store(ctx, kube, secret.Draft{Namespace: cluster.namespace, Name: name, Value: value, Hosts: f.hosts, Headers: f.headers})
	if err != nil {
		return err
	}
	// If only the value is being replaced, change no policy. Otherwise the secret would be added to the default policy,
	// which may not have had it.
	if f.replacing && !slices.ContainsFunc([]string{"policy", "env", "all-sandboxes"}, cmd.Flags().Changed) {
		notify(cmd, "the secret %s is replaced; no policy was changed, which takes --policy", name)
		return nil
	}
	if granted, err := secret.Grant(ctx, kube, cluster.namespace, clusterFlags.routerNamespace); apierrors.IsForbidden(err) {
		notify(cmd, "unless egress may read this namespace's Secrets already, have an administrator run: %s", secret.GrantCommand(cluster.namespace, clusterFlags.routerNamespace))
	} else if err != nil {
		return fmt.Errorf("the secret is stored, but egress may not read it yet; run this again with --replace and --policy: %w", err)
	} else if granted {
		notify(cmd, "egress may now read the Secrets of the namespace %s", cluster.namespace)
	}
	if f.policy == "" {
		notify(cmd, "the secret %s is stored; list it under a domain's secrets in a SandboxPolicy", name)
		return nil
	}
	for _, host := range parsed.Hosts {
		if err := cluster.client.Allow(ctx, client.AllowOptions{
			Namespace: cluster.namespace, Policy: f.policy, Domain: host.Name, Ports: []int{int(host.Port)}, OnRequest: !f.everyone, Secret: name, SecretEnv: f.env,
		}); err != nil {
			return fmt.Errorf("the secret is stored, but no sandbox can use it until a policy lists it: %w", err)
		}
	}
	notify(cmd, "the secret %s is stored, and listed in the SandboxPolicy %s; `paddock secret list -n %s` shows who gets it", name, f.policy, cluster.namespace)
	return nil
}

// readValue reads the secret's value from --from-file or standard input. At a terminal it prompts, with echo off.
func (f *secretFlags) readValue(cmd *cobra.Command) ([]byte, error) {
	from := cmd.InOrStdin()
	if cmd.Flags().Changed("from-file") {
		file, err := os.Open(f.file)
		if err != nil {
			return nil, fmt.Errorf("--from-file: %w", err)
		}
		defer file.Close()
		from = file
	} else if stdin, ok := from.(*os.File); ok && term.IsTerminal(int(stdin.Fd())) {
		fmt.Fprint(cmd.ErrOrStderr(), "Value: ")
		defer fmt.Fprintln(cmd.ErrOrStderr())
		return readHidden(cmd.Context(), int(stdin.Fd()))
	}
	// Read up to twice the size limit, which leaves room for the whitespace that is trimmed. A value that is too long
	// still exceeds the limit, so it is refused later and not silently cut short.
	value, err := io.ReadAll(io.LimitReader(from, 2*egresssecret.MaxBytes))
	return bytes.TrimSpace(value), err
}

// readHidden reads a line from a terminal with echo off. If ctx ends first, as it does on Ctrl-C, it turns echo on again.
func readHidden(ctx context.Context, terminal int) ([]byte, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	var value []byte
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = term.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return nil, errors.Join(context.Cause(ctx), term.Restore(terminal, state))
	}
}

type secretJSON struct {
	Name  string   `json:"name"`
	Hosts []string `json:"hosts"`
	// Variables, GivenBy and OfferedBy come from the namespace's policies.
	Variables []string  `json:"variables"`
	GivenBy   []string  `json:"givenBy"`
	OfferedBy []string  `json:"offeredBy"`
	Created   time.Time `json:"created"`
}

func newSecretListCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "list [flags]",
		Aliases: []string{"ls"},
		Short:   "List secrets, their hosts, and the policies that give or offer them",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			// List only the Secrets' metadata, so that their values are never fetched.
			secrets, here := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}, kubeclient.InNamespace(cluster.namespace)
			var policies v1alpha1.SandboxPolicyList
			if err := cmp.Or(kube.List(cmd.Context(), secrets, here, kubeclient.MatchingLabels{api.LabelSecret: "true"}), kube.List(cmd.Context(), &policies, here)); err != nil {
				return err
			}
			rows, t := []secretJSON{}, newTable(false, "NAME", "HOSTS", "VARIABLE", "GIVEN-BY", "OFFERED-BY", "AGE")
			cell := func(list []string) string { return cmp.Or(strings.Join(list, ","), "-") }
			for _, object := range secrets.Items {
				row := describeSecret(&object.ObjectMeta, secret.Uses(policies.Items))
				rows = append(rows, row)
				t.add("", row.Name, cell(row.Hosts), cell(row.Variables), cell(row.GivenBy), cell(row.OfferedBy), display.Age(row.Created))
			}
			return show(cmd, output, rows, t, "no secrets")
		},
	}
	output.register(cmd)
	return cmd
}

func describeSecret(object *metav1.ObjectMeta, uses []secret.Use) secretJSON {
	row := secretJSON{
		Name: object.Name, Hosts: egresssecret.Fields(object.Annotations[api.AnnotationSecretHosts]), Created: object.CreationTimestamp.Time,
		Variables: []string{}, GivenBy: []string{}, OfferedBy: []string{},
	}
	add := func(list *[]string, item string) {
		if item != "" && !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
	for _, use := range uses {
		if use.Secret.Name != object.Name {
			continue
		}
		if add(&row.Variables, use.Secret.Env); use.OnRequest {
			add(&row.OfferedBy, use.Policy)
		} else {
			add(&row.GivenBy, use.Policy)
		}
	}
	return row
}

func newSecretDeleteCommand(clusterFlags *clusterFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Delete a secret, which running sandboxes then cannot use",
		Long:    "Delete a secret, which running sandboxes then cannot use. Policies still list it\nand its hosts, so a new secret of the same name takes its place.",
		Args:    needs(1, 1, "name the secret", "llm"),
		RunE: func(cmd *cobra.Command, args []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err == nil {
				err = secret.Delete(cmd.Context(), kube, kubeclient.ObjectKey{Namespace: cluster.namespace, Name: args[0]})
			}
			if err == nil {
				notify(cmd, "the secret %s is deleted; to close its hosts too, use kubectl -n %s edit sandboxpolicies", args[0], cluster.namespace)
			}
			return err
		},
	}
}
