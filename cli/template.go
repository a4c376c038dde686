package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

func newTemplateCommand(clusterFlags *clusterFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "template",
		Short: "Make templates from images, setup steps or Dockerfiles",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newTemplateCreateCommand(clusterFlags), newTemplateListCommand(clusterFlags), newTemplateLogsCommand(clusterFlags), newTemplateDeleteCommand(clusterFlags))
	return cmd
}

type templateJSON struct {
	Name string `json:"name"`
	// Image is empty until a first build has succeeded.
	Image string `json:"image"`
	// Spares is the number of Ready spares in all the template's pools.
	Spares int32 `json:"spares"`
	// Build is the phase of the template's latest build. It is empty if there has been none in the last day.
	Build   string    `json:"build,omitempty"`
	Created time.Time `json:"created"`
}

// buildsIn returns a namespace's builds, oldest first.
func buildsIn(cmd *cobra.Command, kube kubeclient.Client, namespace string) ([]v1alpha1.SandboxBuild, error) {
	var builds v1alpha1.SandboxBuildList
	err := kube.List(cmd.Context(), &builds, kubeclient.InNamespace(namespace))
	slices.SortFunc(builds.Items, func(a, b v1alpha1.SandboxBuild) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return builds.Items, err
}

func listTemplates(cmd *cobra.Command, kube kubeclient.Client, namespace string) (list []templateJSON, err error) {
	var templates extensions.SandboxTemplateList
	var pools extensions.SandboxWarmPoolList
	builds, err := buildsIn(cmd, kube, namespace)
	if apierrors.IsForbidden(err) { // A user who may not list builds can still list templates.
		err = nil
	}
	if err = cmp.Or(err, kube.List(cmd.Context(), &templates, kubeclient.InNamespace(namespace)), kube.List(cmd.Context(), &pools, kubeclient.InNamespace(namespace))); err != nil {
		return nil, err
	}
	list = []templateJSON{}
	for _, template := range templates.Items {
		entry := templateJSON{Name: template.Name, Created: template.CreationTimestamp.UTC()}
		if containers := template.Spec.PodTemplate.Spec.Containers; len(containers) > 0 {
			entry.Image = containers[0].Image
		}
		for _, pool := range pools.Items {
			if pool.Spec.SandboxTemplateRef.Name == template.Name {
				entry.Spares += pool.Status.ReadyReplicas
			}
		}
		list = append(list, entry)
	}
	for _, build := range builds {
		i := slices.IndexFunc(list, func(t templateJSON) bool { return t.Name == build.Spec.Template })
		if i < 0 && build.Status.Phase != v1alpha1.BuildSucceeded {
			list, i = append(list, templateJSON{Name: build.Spec.Template, Created: build.CreationTimestamp.UTC()}), len(list)
		}
		if i >= 0 {
			list[i].Build = cmp.Or(string(build.Status.Phase), "Waiting")
		}
	}
	slices.SortFunc(list, func(a, b templateJSON) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}

func newTemplateListCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "list [flags]",
		Aliases: []string{"ls"},
		Short:   "List templates, with their spares and their latest builds",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			list, err := listTemplates(cmd, kube, cluster.namespace)
			if err != nil {
				return err
			}
			t := newTable(false, "NAME", "SPARES", "BUILD", "AGE", "IMAGE")
			for _, entry := range list {
				t.add("", entry.Name, strconv.Itoa(int(entry.Spares)), entry.Build, display.Age(entry.Created), display.Shorten(entry.Image, 72))
			}
			return show(cmd, output, list, t, "no templates in namespace "+cluster.namespace+"; make one with `paddock template create`")
		},
	}
	output.register(cmd)
	return cmd
}

func newTemplateLogsCommand(clusterFlags *clusterFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "logs NAME",
		Short: "Show a template's latest build, and follow it to its end",
		Args:  needs(1, 1, "name the template", "analysis"),
		RunE: func(cmd *cobra.Command, args []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			builds, err := buildsIn(cmd, kube, cluster.namespace)
			for _, build := range slices.Backward(builds) {
				if build.Spec.Template == args[0] {
					return followBuild(cmd, kube, &build, cmd.OutOrStdout())
				}
			}
			return cmp.Or(err, fmt.Errorf("%s has had no build in the last day; see `paddock template list -n %s`", args[0], cluster.namespace))
		},
	}
}

func newTemplateDeleteCommand(clusterFlags *clusterFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Delete a template and its pool, and cancel its builds",
		Long:    "Delete a template and its pool, and cancel its builds. Sandboxes that were\nclaimed from it carry on, and its images stay in the registry.",
		Args:    needs(1, 1, "name the template", "analysis"),
		RunE: func(cmd *cobra.Command, args []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			if err := deleteTemplate(cmd, kube, kubeclient.ObjectKey{Namespace: cluster.namespace, Name: args[0]}); err != nil {
				return err
			}
			notify(cmd, "the template %s is deleted", args[0])
			return nil
		},
	}
}

func deleteTemplate(cmd *cobra.Command, kube kubeclient.Client, key kubeclient.ObjectKey) error {
	// Delete the builds first, so that a running build does not recreate the template.
	var doomed []kubeclient.Object
	builds, err := buildsIn(cmd, kube, key.Namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	for i := range builds {
		if builds[i].Spec.Template == key.Name {
			doomed = append(doomed, &builds[i])
		}
	}
	for _, object := range []kubeclient.Object{&extensions.SandboxTemplate{}, &extensions.SandboxWarmPool{}} {
		switch err := kube.Get(cmd.Context(), key, object); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case object.GetLabels()[api.LabelManagedTemplate] != "true":
			return fmt.Errorf("%s comes from a chart or a manifest; remove it there, or with kubectl: "+
				"`kubectl delete sandboxtemplate,sandboxwarmpool -n %s %[1]s --ignore-not-found`", key.Name, key.Namespace)
		default:
			doomed = append(doomed, object)
		}
	}
	if len(doomed) == 0 {
		return fmt.Errorf("there is no template %q; see `paddock template list -n %s`", key.Name, key.Namespace)
	}
	for _, object := range doomed {
		if err := kube.Delete(cmd.Context(), object); kubeclient.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
