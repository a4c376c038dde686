package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

const (
	alpha = "v1alpha1"
	beta  = "v1beta1"

	// Pieces of specs, in YAML's flow style.
	plainPod  = `podTemplate: {spec: {containers: [{name: main, image: "app:1"}]}}`
	secondPod = `podTemplate: {spec: {containers: [{name: main, image: "app:2"}]}}`
	manualPod = `podTemplate: {spec: {containers: [{name: main, image: manual}]}}`
	volume    = `volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`
)

// world is one test's namespace. It writes manifests as users do, in one API version.
type world struct {
	*testing.T
	namespace  string
	version    string
	controller *replica
}

func newWorld(t *testing.T) *world {
	return &world{T: t, namespace: cluster.Namespace(t), version: beta}
}

func inBothVersions(t *testing.T, test func(w *world)) {
	t.Parallel()
	for _, version := range []string{alpha, beta} {
		t.Run(version, func(t *testing.T) {
			w := shared(t)
			w.version = version
			test(w)
		})
	}
}

// either picks the current version's wording.
func (w *world) either(inAlpha, inBeta string) string {
	if w.version == alpha {
		return inAlpha
	}
	return inBeta
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) eventually(check func() error) {
	w.Helper()
	testenv.Eventually(w.T, check)
}

func (w *world) json(fields string) []byte {
	w.Helper()
	text, err := yaml.ToJSON([]byte("---\n{" + fields + "}"))
	w.must(err)
	return text
}

func (w *world) object(kind, name, fields string) *unstructured.Unstructured {
	w.Helper()
	version := "v1"
	switch {
	case kind == "SandboxPolicy" || kind == "SandboxSnapshot" || kind == "CompiledPolicy":
		version = v1alpha1.GroupVersion.String()
	case kind == "Sandbox":
		version = agents.GroupVersion.Group + "/" + w.version
	case strings.HasPrefix(kind, "Sandbox"):
		version = extensions.GroupVersion.Group + "/" + w.version
	}
	object := &unstructured.Unstructured{}
	w.must(object.UnmarshalJSON(w.json(fmt.Sprintf("apiVersion: %s, kind: %s, %s", version, kind, fields))))
	object.SetNamespace(w.namespace)
	object.SetName(name)
	return object
}

func (w *world) create(kind, name, fields string) *unstructured.Unstructured {
	w.Helper()
	object := w.object(kind, name, fields)
	w.must(admin.Create(ctx, object, client.FieldValidation("Strict")))
	return object
}

func (w *world) tryPatch(kind, name, fields string) error {
	return admin.Patch(ctx, w.object(kind, name, ""), client.RawPatch(types.MergePatchType, w.json(fields)))
}

func (w *world) patch(kind, name, fields string) {
	w.Helper()
	w.must(w.tryPatch(kind, name, fields))
}

// poke makes the controller look at an object again.
func (w *world) poke(kind, name string) {
	w.Helper()
	w.must(w.tryPoke(kind, name))
}

func (w *world) tryPoke(kind, name string) error {
	return w.tryPatch(kind, name, fmt.Sprintf(`metadata: {annotations: {poked: "%d"}}`, time.Now().UnixNano()))
}

func (w *world) scale(kind, name string, replicas int) {
	w.Helper()
	patch := client.RawPatch(types.MergePatchType, w.json(fmt.Sprintf("spec: {replicas: %d}", replicas)))
	w.must(admin.SubResource("scale").Patch(ctx, w.object(kind, name, ""), patch, client.WithSubResourceBody(&unstructured.Unstructured{})))
}

func (w *world) remove(kind, name string) {
	w.Helper()
	w.must(admin.Delete(ctx, w.object(kind, name, "")))
}

func spec(parts ...string) string { return "spec: {" + strings.Join(parts, ", ") + "}" }

func in(wait time.Duration) string {
	return `"` + time.Now().Add(wait).UTC().Format(time.RFC3339) + `"`
}

func (w *world) sandbox(name string, parts ...string) { w.create("Sandbox", name, spec(parts...)) }

// template creates the template "base".
func (w *world) template(parts ...string) { w.create("SandboxTemplate", "base", spec(parts...)) }

// pool creates the pool "pool" of the template "base".
func (w *world) pool(replicas int, parts ...string) {
	w.create("SandboxWarmPool", "pool", spec(append(parts, fmt.Sprintf("replicas: %d, sandboxTemplateRef: {name: base}", replicas))...))
}

// claim claims from "pool", in the current version's words.
func (w *world) claim(name string, parts ...string) {
	w.create("SandboxClaim", name, spec(append(parts, w.either("sandboxTemplateRef: {name: base}", "warmPoolRef: {name: pool}"))...))
}

// coldClaim claims the template "base" in a namespace that has no pool of it.
func (w *world) coldClaim(name string, parts ...string) {
	w.create("SandboxClaim", name, spec(append(parts, w.either("sandboxTemplateRef: {name: base}", "warmPoolRef: {name: shadow-pool-base}"))...))
}

// writes returns the controller's writes to this namespace that contain all the parts.
func (w *world) writes(parts ...string) []string {
	return w.controller.written(append(parts, "/namespaces/"+w.namespace+"/")...)
}
