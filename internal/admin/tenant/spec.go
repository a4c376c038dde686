// Package tenant creates, updates, lists and deletes tenants, in a cluster or in a Git checkout. The tenant chart
// defines which objects a tenant consists of.
package tenant

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/charts"
	"github.com/paddock-sandbox/paddock/internal/build/chart"
)

const (
	prefix    = "agent-"
	quotaName = "tenant"
	// managedBy is the app.kubernetes.io/managed-by label of tenants that this package creates. Only those are safe to
	// change directly, because Helm or Argo CD would revert a change to one of theirs.
	managedBy = "paddock"
)

// templateNoise matches the prefix that Helm adds to an error message that the chart itself raises.
var templateNoise = regexp.MustCompile(`^execution error at \([^)]*\): `)

// Namespace returns a tenant's namespace.
func Namespace(name string) string { return prefix + name }

// Request is what the user asked for. An empty field takes its value from the values files, or else from the chart's
// defaults.
type Request struct {
	Name, PaddockNamespace     string
	CPU, Memory, Pods, Storage string
	AllowRoot                  *bool
	// Services are written as namespace/name.
	Services []string
	Files    []string
}

// Spec is a request that the chart has accepted.
type Spec struct {
	Name    string
	values  chart.Values
	objects []*unstructured.Unstructured
}

// Render validates the request by rendering the tenant chart with it, and returns the result.
func (r Request) Render() (*Spec, error) { return r.renderOver(nil) }

// renderOver renders the request on top of a tenant's current values. It does not modify present.
func (r Request) renderOver(present chart.Values) (*Spec, error) {
	if err := checkName(r.Name); err != nil {
		return nil, err
	}
	values, err := r.values(present)
	if err != nil {
		return nil, err
	}
	files, err := fs.Sub(charts.Tenant, "tenant")
	if err != nil {
		return nil, err
	}
	objects, err := chart.Render(files, chart.Release{Name: r.Name, ManagedBy: managedBy}, values)
	if err != nil {
		return nil, fmt.Errorf("tenant %s: %s", r.Name, templateNoise.ReplaceAllString(strings.TrimSpace(err.Error()), ""))
	}
	return &Spec{Name: r.Name, values: values, objects: objects}, nil
}

func checkName(name string) error {
	if len(validation.IsDNS1123Label(name))+len(validation.IsDNS1123Label(Namespace(name))) > 0 {
		return fmt.Errorf("%q cannot name a tenant: use up to %d lower-case letters, digits and inner hyphens", name, validation.DNS1123LabelMaxLength-len(prefix))
	}
	return nil
}

func (r Request) values(present chart.Values) (chart.Values, error) {
	values, err := chart.ReadValues(r.Files...)
	if err != nil {
		return nil, err
	}
	values = chartutil.MergeTables(values, runtime.DeepCopyJSON(present))
	if name, set := values["name"]; set && name != "" && name != r.Name {
		return nil, fmt.Errorf("the values are for the tenant %#v, not %q: remove their name, or use it", name, r.Name)
	}
	flags := chart.Values{"name": r.Name}
	if r.PaddockNamespace != "" {
		flags["paddockNamespace"] = r.PaddockNamespace
	}
	if r.AllowRoot != nil {
		flags["allowRoot"] = *r.AllowRoot
	}
	quota := map[string]any{}
	for key, value := range map[string]string{"cpu": r.CPU, "memory": r.Memory, "storage": r.Storage} {
		if value != "" {
			quota[key] = value
		}
	}
	if r.Pods != "" {
		if quota["pods"], err = strconv.Atoi(r.Pods); err != nil {
			return nil, fmt.Errorf("--pods is %q: give a whole number", r.Pods)
		}
	}
	if len(quota) > 0 {
		flags["quota"] = quota
	}
	for _, service := range r.Services {
		namespace, name, ok := strings.Cut(service, "/")
		if !ok {
			return nil, fmt.Errorf("--service is %q: write NAMESPACE/NAME, such as ai/litellm", service)
		}
		listed, isList := values["services"].([]any)
		known := slices.ContainsFunc(listed, func(entry any) bool {
			service, _ := entry.(map[string]any)
			return service["namespace"] == namespace && service["name"] == name
		})
		if !known && (isList || values["services"] == nil) { // The schema refuses anything else.
			values["services"] = append(listed, map[string]any{"namespace": namespace, "name": name})
		}
	}
	return chartutil.MergeTables(flags, values), nil
}
