package e2b

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/router/internal/informer"
)

// baseTemplate is what E2B's SDKs ask for by default. It stands for starterTemplate, or a namespace's only one.
const baseTemplate, starterTemplate = "base", "python-sandbox-template"

// interpreterAlias is what E2B's code interpreter SDKs ask for by default. It stands for interpreterTemplate.
const interpreterAlias, interpreterTemplate = "code-interpreter-v1", "code-interpreter"

// size has a template's limits, rounded up. Zero means that it sets none.
type size struct {
	CPUCount   int64 `json:"cpuCount"`
	MemoryMB   int64 `json:"memoryMB"`
	DiskSizeMB int64 `json:"diskSizeMB"`
}

func sizeOf(pod *corev1.PodSpec) size {
	if len(pod.Containers) == 0 {
		return size{}
	}
	limits := pod.Containers[0].Resources.Limits
	mebibytes := func(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }
	return size{limits.Cpu().Value(), mebibytes(limits.Memory().Value()), mebibytes(limits.StorageEphemeral().Value())}
}

// source is what a new sandbox starts from.
type source struct {
	template string
	// snapshot is empty for a fresh sandbox.
	snapshot string
	size     size
}

// resolve finds what a caller means by a template's ID, which may also be a snapshot's.
func (a *API) resolve(ctx context.Context, namespace, id string) (source, error) {
	templates := informer.Indexed[*extensions.SandboxTemplate](a.templates, cache.NamespaceIndex, namespace)
	named := func(name string) *extensions.SandboxTemplate {
		if i := slices.IndexFunc(templates, func(t *extensions.SandboxTemplate) bool { return t.Name == name }); i >= 0 {
			return templates[i]
		}
		return nil
	}
	template := named(id)
	if id == interpreterAlias {
		template = cmp.Or(template, named(interpreterTemplate))
	}
	if id == baseTemplate {
		if template = cmp.Or(template, named(starterTemplate)); template == nil && len(templates) == 1 {
			template = templates[0]
		}
	}
	if template != nil && template.Annotations[api.AnnotationGuest] != api.GuestInject {
		return source{}, badRequest("the template %s has no server for commands and files; give it the annotation %s: %s", template.Name, api.AnnotationGuest, api.GuestInject)
	} else if template != nil {
		return source{template: template.Name, size: sizeOf(&template.Spec.PodTemplate.Spec)}, nil
	}
	snapshot, err := a.snapshotNamed(ctx, namespace, id)
	if snapshot != nil {
		return sourceOf(snapshot)
	} else if err != nil {
		return source{}, err
	}
	names := make([]string, len(templates))
	for i, template := range templates {
		names[i] = template.Name
	}
	slices.Sort(names)
	return source{}, refusal(http.StatusNotFound, "the template or snapshot %.100q was not found; the key's namespace has these templates: %.500s",
		id, cmp.Or(strings.Join(names, ", "), "none"))
}

func (a *API) findTemplate(c *call) error {
	from, err := a.resolve(c.Context(), c.key.Namespace, c.PathValue("id"))
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]any{"templateID": cmp.Or(from.snapshot, from.template), "public": false})
}
