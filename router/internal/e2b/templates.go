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
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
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

// templatesIn returns a namespace's templates. The caller may change the slice, but not the templates, which are
// shared.
func (a *API) templatesIn(namespace string) []*extensions.SandboxTemplate {
	return a.templates.Indexed(cache.NamespaceIndex, namespace)
}

// resolve finds what a caller means by a template's ID, which may also be a snapshot's.
func (a *API) resolve(ctx context.Context, namespace, id string) (source, error) {
	templates := a.templatesIn(namespace)
	named := func(name string) *extensions.SandboxTemplate {
		if i := slices.IndexFunc(templates, parseAlias(name).means); i >= 0 {
			return templates[i]
		}
		return nil
	}
	template := named(id)
	if id == interpreterAlias {
		template = cmp.Or(template, named(interpreterTemplate))
	}
	if id == baseTemplate {
		operators := slices.DeleteFunc(slices.Clone(templates), func(t *extensions.SandboxTemplate) bool {
			return t.Labels[api.LabelKey] != ""
		})
		if template = cmp.Or(template, named(starterTemplate)); template == nil && len(operators) == 1 {
			template = operators[0]
		}
	}
	if template != nil && template.Annotations[api.AnnotationGuest] != api.GuestInject {
		return source{}, badRequest(
			"the template %s has no server for commands and files; give it the annotation %s: %s",
			template.Name, api.AnnotationGuest, api.GuestInject)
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
		names[i] = aliasOf(template).String()
	}
	slices.Sort(names)
	return source{}, refusal(http.StatusNotFound,
		"the template or snapshot %.100q was not found; the key's namespace has these templates: %.500s",
		id, cmp.Or(strings.Join(names, ", "), "none"))
}

// withAnyTag returns the templates that a name without a tag stands for, or the one that an ID or a name with a tag does.
func (a *API) withAnyTag(namespace, id string) []*extensions.SandboxTemplate {
	return slices.DeleteFunc(a.templatesIn(namespace), func(t *extensions.SandboxTemplate) bool {
		return aliasOf(t).name != id && !parseAlias(id).means(t)
	})
}

// describeTemplate serves /templates/aliases/{alias} and /templates/{id}/tags, whose patterns a ServeMux cannot tell apart.
func (a *API) describeTemplate(c *call) error {
	switch id, part := c.PathValue("id"), c.PathValue("part"); {
	case id == "aliases":
		return a.findTemplate(c, part)
	case part == "tags":
		return a.listTags(c, id)
	}
	return notServed("%.20s %.200s", c.Method, c.URL.Path)
}

func (a *API) findTemplate(c *call, id string) error {
	from, err := a.resolve(c.Context(), c.key.Namespace, id)
	if tagged := a.withAnyTag(c.key.Namespace, id); err != nil && len(tagged) > 0 && tagged[0].Labels[api.LabelBuild] != "" {
		from, err = source{template: tagged[0].Name}, nil
	}
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]any{"templateID": cmp.Or(from.snapshot, from.template), "public": false})
}

// buildID is a UUID, as the SDKs demand, also for a template that no key has built.
func buildID(template *extensions.SandboxTemplate) string {
	if template.Labels[api.LabelKey] != "" {
		return template.Labels[api.LabelBuild]
	}
	return string(template.UID)
}

func (a *API) listTags(c *call, id string) error {
	var tags []map[string]any
	for _, template := range a.withAnyTag(c.key.Namespace, id) {
		tags = append(tags, map[string]any{
			"tag": aliasOf(template).tag, "buildID": buildID(template), "createdAt": template.CreationTimestamp.UTC(),
		})
	}
	if len(tags) == 0 {
		return refusal(http.StatusNotFound, "the template %.100q was not found", id)
	}
	return c.reply(http.StatusOK, tags)
}

func (a *API) listTemplates(c *call) error {
	q := query{values: c.URL.Query()}
	page := q.page()
	if q.err != nil {
		return q.err
	}
	templates, next := cut(a.templatesIn(c.key.Namespace), page, func(t *extensions.SandboxTemplate) string {
		return position(t.CreationTimestamp.Time, t.Name)
	})
	infos := make([]map[string]any, len(templates))
	for i, template := range templates {
		names, size, created := []string{aliasOf(template).String()}, sizeOf(&template.Spec.PodTemplate.Spec), template.CreationTimestamp.UTC()
		// The SDKs require the history fields too, though Paddock keeps no history.
		infos[i] = map[string]any{
			"templateID": template.Name, "buildID": buildID(template), "names": names, "aliases": names, "public": false,
			"cpuCount": size.CPUCount, "memoryMB": size.MemoryMB, "diskSizeMB": size.DiskSizeMB,
			"buildStatus": "ready", "envdVersion": guestwire.EnvdVersion, "createdAt": created, "updatedAt": created,
			"createdBy": nil, "lastSpawnedAt": nil, "spawnCount": 0, "buildCount": 0,
		}
	}
	return c.replyPage(infos, next)
}

// deleteTemplate deletes a template that was built with an API key, and with it its warm pool. It also deletes
// snapshots, which E2B treats as templates.
func (a *API) deleteTemplate(c *call) error {
	built := slices.DeleteFunc(a.withAnyTag(c.key.Namespace, c.PathValue("id")), func(t *extensions.SandboxTemplate) bool {
		return t.Labels[api.LabelKey] == ""
	})
	if len(built) == 0 {
		return a.deleteSnapshot(c)
	}
	for _, template := range built {
		if err := a.remove(c.Context(), template.DeepCopy()); err != nil {
			return err
		}
	}
	return c.reply(http.StatusNoContent, nil)
}
