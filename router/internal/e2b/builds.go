package e2b

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
)

const (
	// These are E2B's sizes for a template that names none.
	defaultCPUs, defaultMemoryMB = 2, 1024
	// buildsPerTemplate is how many builds, which stay for a day, a key may have for each template that it may have.
	buildsPerTemplate = 10
	uploadsPath       = "/template-files"
)

// requestBuild makes a SandboxBuild that waits for its recipe.
func (a *API) requestBuild(c *call) error {
	var request struct {
		Name, Alias        string
		Tags               []string
		CPUCount, MemoryMB int32
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	text := cmp.Or(request.Name, request.Alias)
	name := parseAlias(text)
	tags := slices.DeleteFunc(append(request.Tags, name.tag), func(tag string) bool { return tag == defaultTag })
	if tags = slices.Compact(tags); len(tags) > 1 {
		return notServed("several tags for one build, so build once for each")
	} else if len(tags) == 1 {
		name.tag = tags[0]
	}
	if !validAlias.MatchString(text) || !validAlias.MatchString(name.String()) {
		return badRequest("a template's name and its tag must each be up to 128 letters, digits, hyphens, underscores and dots")
	}
	if err := a.checkRoomToBuild(c, name); err != nil {
		return err
	}
	build := &v1alpha1.SandboxBuild{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.key.Namespace, Name: string(uuid.NewUUID()),
			Labels: map[string]string{api.LabelKey: c.key.Name}, Annotations: map[string]string{api.AnnotationAlias: name.String()},
		},
		// E2B's sandboxes let a caller be root. The pool rests at zero, since frameworks build a template for each task.
		Spec: v1alpha1.SandboxBuildSpec{Template: name.objectName(), Settings: v1alpha1.TemplateSettings{
			MilliCPU:  1000 * int64(cmp.Or(request.CPUCount, defaultCPUs)),
			MemoryMiB: int64(cmp.Or(request.MemoryMB, defaultMemoryMB)), Root: true,
		}},
	}
	if err := a.kube.Create(c.Context(), build); err != nil {
		return err
	}
	return c.reply(http.StatusAccepted, map[string]any{
		"templateID": build.Spec.Template, "buildID": build.Name, "public": false,
		"names": []string{name.name}, "aliases": []string{name.name}, "tags": []string{name.tag},
	})
}

func (a *API) checkRoomToBuild(c *call, name alias) error {
	if _, err := a.settings.Builder.Has(c.Context(), c.key.Namespace, buildwire.NoHash); err != nil {
		return err
	}
	reserved := []string{baseTemplate, starterTemplate, interpreterAlias, interpreterTemplate}
	if text := name.String(); slices.Contains(reserved, text) {
		return badRequest("%s is a default of every key in the namespace, which only an operator sets; choose another name", text)
	}
	if snapshot, err := a.snapshotNamed(c.Context(), c.key.Namespace, name.objectName()); err != nil {
		return err
	} else if snapshot != nil {
		return badRequest("%s is a snapshot's name; choose another", name)
	}
	builds := &metav1.PartialObjectMetadataList{}
	builds.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("SandboxBuildList"))
	err := a.kube.List(c.Context(), builds, kubeclient.InNamespace(c.key.Namespace),
		kubeclient.MatchingLabels{api.LabelKey: c.key.Name})
	if err != nil {
		return err
	}
	others := map[string]bool{}
	for _, template := range a.templatesIn(c.key.Namespace) {
		if template.Labels[api.LabelKey] == c.key.Name {
			others[template.Name] = true
		}
	}
	// A recent build may still be on its way to a template.
	for _, build := range builds.Items {
		if time.Since(build.CreationTimestamp.Time) < 10*time.Minute {
			others[parseAlias(build.Annotations[api.AnnotationAlias]).objectName()] = true
		}
	}
	delete(others, name.objectName())
	if most := int(c.key.Spec.MaxSandboxes); len(others) >= most || len(builds.Items) >= buildsPerTemplate*most {
		return refusal(http.StatusTooManyRequests,
			"the API key %s may have %d templates, and make %d builds a day; delete some templates, or raise its maxSandboxes",
			c.key.Name, most, buildsPerTemplate*most)
	}
	return nil
}

// keysHash keeps the uploads of API keys apart from the CLI's. Nothing can check an SDK's hash against its archive, so a
// key could otherwise choose what an operator's build copies.
func keysHash(hash string) string { return apikey.Hash("e2b:" + hash) }

// linkForUpload says whether a step's files are there already, and where to put them. The SDKs send no key there.
func (a *API) linkForUpload(c *call) error {
	hash := keysHash(c.PathValue("hash"))
	present, err := a.settings.Builder.Has(c.Context(), c.key.Namespace, hash)
	if err != nil {
		return err
	}
	secret, err := a.issuer.LastingSecret(c.Context())
	if err != nil {
		return err
	}
	link := url.URL{
		Scheme: "http", Host: c.Host, Path: uploadsPath + "/" + hash,
		RawQuery: url.Values{"token": {uploadToken.of(secret, c.key, hash)}}.Encode(),
	}
	// A gateway may speak TLS on one side and not on the other.
	if forwarded := c.Header.Get("X-Forwarded-Proto"); forwarded == "https" || (forwarded == "" && c.TLS != nil) {
		link.Scheme = "https"
	}
	return c.reply(http.StatusCreated, map[string]any{"present": present, "url": link.String()})
}

func (a *API) upload(c *call) error {
	if err := a.settings.Builder.Put(c.Context(), c.key.Namespace, c.PathValue("id"), c.Body); err != nil {
		return err
	}
	return c.reply(http.StatusOK, nil)
}

// findBuild returns the build that a call names, if one of the namespace's API keys requested it.
func (a *API) findBuild(c *call) (*v1alpha1.SandboxBuild, error) {
	var build v1alpha1.SandboxBuild
	if name := c.PathValue("build"); len(validation.IsDNS1123Label(name)) == 0 {
		err := a.kube.Get(c.Context(), kubeclient.ObjectKey{Namespace: c.key.Namespace, Name: name}, &build)
		if kubeclient.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	if build.Labels[api.LabelKey] == "" {
		return nil, refusal(http.StatusNotFound, "the build was not found; builds are kept for a day")
	}
	return &build, nil
}

func (a *API) startBuild(c *call) error {
	var request startRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	recipe, err := request.recipe()
	if err != nil {
		return err
	}
	build, err := a.findBuild(c)
	if err != nil {
		return err
	}
	if recipe.FromTemplate != "" {
		from, err := a.resolve(c.Context(), c.key.Namespace, recipe.FromTemplate)
		if recipe.FromTemplate = from.template; from.snapshot != "" {
			err = errors.Join(err, badRequest("%s is a snapshot, and a build starts from a template or an image", from.snapshot))
		}
		if err != nil {
			return err
		}
	}
	// The same call again changes nothing, and the API server refuses any other.
	before := build.DeepCopy()
	build.Spec.Recipe, build.Spec.Settings.Start, build.Spec.Settings.Ready = recipe, request.StartCmd, request.ReadyCmd
	if err := a.kube.Patch(c.Context(), build, kubeclient.MergeFrom(before)); err != nil {
		return err
	}
	return c.reply(http.StatusAccepted, nil)
}

type logEntry struct {
	Timestamp time.Time `json:"timestamp"`
	Level     string    `json:"level"`
	Message   string    `json:"message"`
}

func (a *API) buildStatus(c *call) error {
	q := query{values: c.URL.Query()}
	offset := q.number("logsOffset", 0)
	build, err := a.findBuild(c)
	if err = cmp.Or(q.err, err); err != nil {
		return err
	}
	lines, missed := build.Status.LogFrom(offset)
	// The SDKs count the entries that they get to find their next offset. So each line that is no longer kept gets an
	// empty entry, at the debug level, which they do not show.
	entries := slices.Repeat([]logEntry{{time.Now().UTC(), "debug", ""}}, int(min(missed, maxGapEntries)))
	if missed > 0 {
		entries[0].Level, entries[0].Message = "warn", fmt.Sprintf("%d lines came too fast, and are left out", missed)
	}
	// If the gap does not fit in one answer, the lines after it wait for a later call.
	if missed <= maxGapEntries {
		for _, line := range lines {
			entries = append(entries, logEntry{time.Now().UTC(), "info", line})
		}
	}
	answer := map[string]any{
		"templateID": build.Spec.Template, "buildID": build.Name, "logs": []string{},
		"logEntries": append([]logEntry{}, entries...),
	}
	switch build.Status.Phase {
	case v1alpha1.BuildSucceeded:
		answer["status"] = "ready"
	case v1alpha1.BuildFailed:
		answer["status"], answer["reason"] = "error", map[string]string{"message": build.Status.Message, "step": failedStep(build)}
	case v1alpha1.BuildRunning:
		answer["status"] = "building"
	default:
		answer["status"] = "waiting"
	}
	return c.reply(http.StatusOK, answer)
}

// maxGapEntries is the most entries for missed lines that one answer has.
const maxGapEntries = 10_000

// failedStep numbers the failed step as the SDKs do, so that they can point at the line in the caller's program.
func failedStep(build *v1alpha1.SandboxBuild) string {
	switch own := int(build.Status.FailedStep) - addedSteps(build.Spec.Recipe.FromTemplate); {
	case own > 0:
		return strconv.Itoa(own)
	case build.Status.Image != "":
		return "finalize"
	}
	return "base"
}
