package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/cli/internal/dockerfile"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/templatespec"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// poolTime is how long to wait for a new pool's first spare, which may have a large image to pull.
const poolTime = 5 * time.Minute

type templateFlags struct {
	name, image, from, file, context string
	cpu, memory                      string
	env, buildArgs, allow, secrets   []string
	// steps has --run and --copy, in the order in which they were given.
	steps         []dockerfile.Step
	settings      v1alpha1.TemplateSettings
	timeout       time.Duration
	noCache, yaml bool
}

func newTemplateCreateCommand(clusterFlags *clusterFlags) *cobra.Command {
	var f templateFlags
	cmd := &cobra.Command{
		Use:   "create [flags] NAME",
		Short: "Make or replace a template and its warm pool",
		Long: `Make a template and a warm pool of that name, or replace them with no gap.

With --run, --copy, --from or a Dockerfile, the cluster first builds an image. The
steps run as root in a sandbox, and unchanged ones are reused. The build carries
on if this command is interrupted, and a failed one changes nothing.`,
		Example: `  paddock template create -n agent-sandbox node --image node:24
  paddock template create -n agent-sandbox analysis --image python:3.13 --run 'pip install pandas'
  paddock template create -n agent-sandbox app -f Dockerfile --pool 3`,
		Args: needs(1, 1, "name the template", "analysis --image python:3.13"),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.name = args[0]
			if err := f.check(); err != nil {
				return err
			}
			if f.builds() {
				return f.build(cmd, clusterFlags)
			}
			return f.write(cmd, clusterFlags)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.image, "image", "", "image to run, or to start the build from")
	flags.StringVar(&f.from, "from", "", "`template` whose image to start the build from, also in place of a Dockerfile's FROM")
	flags.StringVarP(&f.file, "file", "f", "", "`Dockerfile` with one stage; its COPY reads from its own folder")
	flags.StringVar(&f.context, "folder", "", "folder for the Dockerfile's COPY to read from instead")
	flags.Func("run", "shell `command` to run as root; repeat for more", f.addRun)
	flags.Func("copy", "`SRC:DEST` copies a local file, or what is in a folder, into the image; repeat for more", f.addCopy)
	flags.StringArrayVarP(&f.env, "env", "e", nil, "`NAME=value` for the sandboxes, --run and --start; repeat for more")
	flags.StringArrayVar(&f.buildArgs, "build-arg", nil, "`NAME=value` for an ARG of the Dockerfile; repeat for more")
	flags.StringVar(&f.settings.Start, "start", "", "shell `command` that each sandbox starts with")
	flags.StringVar(&f.settings.Ready, "ready", "", "shell `command` that has to succeed before a sandbox is Ready")
	flags.StringVar(&f.cpu, "cpu", "1", "processor limit of each sandbox, and of the build")
	flags.StringVar(&f.memory, "memory", "512Mi", "memory limit of each sandbox, and of the build")
	flags.Int32Var(&f.settings.Pool, "pool", 1, "`number` of spares to keep warm at least")
	flags.BoolVar(&f.settings.Root, "root", false, "run the sandboxes as root, with a writable root file system")
	flags.StringSliceVar(&f.allow, "allow", nil, "`hosts` for the steps, from those that the build's policy offers on request")
	flags.StringSliceVar(&f.secrets, "secret", nil, "`secrets` for the steps, from those that the build's policy offers on request")
	flags.DurationVar(&f.timeout, "timeout", 0, "how long the build may run (default: the cluster's limit)")
	flags.BoolVar(&f.noCache, "no-cache", false, "reuse no step")
	flags.FuncP("output", "o", "`yaml` prints the objects, for GitOps, and leaves the cluster alone", func(format string) error {
		if f.yaml = true; format != "yaml" {
			return errors.New("use yaml")
		}
		return nil
	})
	return cmd
}

func (f *templateFlags) builds() bool { return len(f.steps) > 0 || f.file != "" || f.from != "" }

// check validates the flags. It also parses --cpu and --memory into f.settings, and resolves --env.
func (f *templateFlags) check() (err error) {
	cpu, cpuErr := resource.ParseQuantity(f.cpu)
	memory, memoryErr := resource.ParseQuantity(f.memory)
	f.settings.MilliCPU, f.settings.MemoryMiB = cpu.MilliValue(), memory.Value()>>20
	_, imageErr := name.ParseReference(f.image)
	switch {
	case len(validation.IsDNS1123Label(f.name)) > 0:
		return fmt.Errorf("the name %.80q must be up to 63 lower-case letters, digits and inner hyphens", f.name)
	case f.image == "" && f.from == "" && f.file == "":
		return errors.New("say what to start from: --image python:3.13, --from TEMPLATE or -f Dockerfile")
	case f.image != "" && f.from+f.file != "":
		return errors.New("--from and a Dockerfile name the first image already; leave out --image")
	case f.image != "" && imageErr != nil:
		return fmt.Errorf("--image is %.200q; give an image's name, such as python:3.13", f.image)
	case cpuErr != nil || f.settings.MilliCPU < 10 || cpu.Value() > 1024:
		return fmt.Errorf("--cpu is %q; give from 10m to 1024 processors, such as 2 or 500m", f.cpu)
	case memoryErr != nil || f.settings.MemoryMiB < 64:
		return fmt.Errorf("--memory is %q; give at least 64Mi, with a unit, such as 2Gi", f.memory)
	case f.settings.Pool < 0 || f.settings.Pool > 1000:
		return errors.New("--pool must be from 0 to 1000")
	case f.timeout < 0 || f.timeout > 1000*time.Hour:
		return errors.New("--timeout must be a time such as 20m")
	case f.file == "" && (f.context != "" || len(f.buildArgs) > 0):
		return errors.New("--folder and --build-arg are for a Dockerfile; name one with -f")
	case !f.builds() && len(f.allow)+len(f.secrets) > 0:
		return errors.New("--allow and --secret are for a build's steps; give them to `paddock create` for a sandbox")
	}
	f.env, err = resolveEnv(f.env)
	return err
}

// write creates the template and its pool directly from --image, with no build.
func (f *templateFlags) write(cmd *cobra.Command, clusterFlags *clusterFlags) error {
	e := templatespec.Environment{
		Namespace: clusterFlags.overrides.Context.Namespace, Name: f.name, Image: f.image, TemplateSettings: f.settings,
		User: guestwire.Account{UID: templatespec.DefaultUser, GID: templatespec.DefaultUser},
	}
	if e.Root {
		e.User = guestwire.Account{Name: "root", Home: "/root"}
	}
	for _, entry := range f.env {
		name, value, _ := strings.Cut(entry, "=")
		if e.Env = append(e.Env, corev1.EnvVar{Name: name, Value: value}); name == "HOME" {
			e.User.Home = value
		}
	}
	if f.yaml {
		return printYAML(cmd, e.Template(), e.WarmPool())
	}
	kube, cluster, err := clusterFlags.connectWithKube(cmd)
	if err != nil {
		return err
	}
	e.Namespace = cluster.namespace
	template, pool := e.Template(), e.WarmPool()
	if _, err := templatespec.CheckName(cmd.Context(), kube, kubeclient.ObjectKeyFromObject(template), false); err != nil {
		return err
	}
	if err := templatespec.Apply(cmd.Context(), kube, template, pool); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), poolTime)
	defer cancel()
	_, stop := showWaiting(cmd, "the first spare", &client.ClaimStatus{})
	err = templatespec.AwaitPool(ctx, kube, template, pool)
	if stop(); cmd.Context().Err() != nil {
		return context.Cause(cmd.Context())
	} else if err != nil {
		return fmt.Errorf("the template %s is written, but its sandboxes do not start: %w\nCorrect it with the same command, or run `paddock template delete -n %s %[1]s`", f.name, err, e.Namespace)
	}
	f.announce(cmd, e.Namespace)
	return nil
}

func (f *templateFlags) announce(cmd *cobra.Command, namespace string) {
	notify(cmd, "the template %s is ready; try `paddock run -n %s --pool %[1]s -- id`", f.name, namespace)
}

func printYAML(cmd *cobra.Command, objects ...any) error {
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "---\n%s", text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
