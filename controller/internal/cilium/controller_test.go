package cilium_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/controller/internal/app"
	"github.com/paddock-sandbox/paddock/controller/internal/cilium"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

const release = "paddock-release"

// world is the whole controller in Cilium mode, under the chart's RBAC, on an API server with Cilium's CRD.
type world struct {
	*testenv.Cluster
	namespace string
	// writes counts the controller's writes of CiliumNetworkPolicies.
	writes atomic.Int64
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func start(t *testing.T) *world {
	log.SetLogger(logr.Discard())
	w := &world{Cluster: testenv.Start(t)}
	w.namespace = w.Namespace(t)
	must(t, w.InstallCRDs(testenv.Cilium))
	must(t, w.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: release}}))
	must(t, w.InstallFromChart(release, "charts/controller/templates/rbac.yaml", "charts/controller/templates/authority.yaml", "--set=global.network.mode=cilium"))
	user, err := w.Env.AddUser(envtest.User{Name: "system:serviceaccount:" + release + ":paddock-controller"}, w.Config)
	must(t, err)
	config := user.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/ciliumnetworkpolicies") {
				w.writes.Add(1)
			}
			return next.RoundTrip(request)
		})
	})

	var options app.Options
	must(t, options.Flags().Parse([]string{"--namespace=" + release, "--guest-image=guest:1", "--health-listen=0", "--metrics-listen=0",
		"--leader-elect=false", "--network-mode=cilium", "--resolver=169.254.169.254"}))
	done := make(chan error)
	go func() { done <- app.Run(t.Context(), config, options, clock.RealClock{}) }()
	t.Cleanup(func() { must(t, <-done) })
	return w
}

func (w *world) object(kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(map[string]string{
		"SandboxPolicy": "paddock.dev/v1alpha1", "SandboxTemplate": "extensions.agents.x-k8s.io/v1beta1", cilium.Kind.Kind: cilium.Kind.GroupVersion().String(),
	}[kind])
	object.SetKind(kind)
	object.SetNamespace(w.namespace)
	object.SetName(name)
	return object
}

func (w *world) create(t *testing.T, kind, name, fields string) {
	t.Helper()
	object := w.object(kind, name)
	var content map[string]any
	must(t, yaml.Unmarshal([]byte(fields), &content))
	object.Object["spec"] = content
	must(t, w.Client.Create(t.Context(), object))
}

func (w *world) patch(t *testing.T, kind, name, fields string) {
	t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(fields))
	must(t, err)
	must(t, w.Client.Patch(t.Context(), w.object(kind, name), client.RawPatch(types.MergePatchType, patch)))
}

// await waits until an object's JSON has one text and lacks another.
func (w *world) await(t *testing.T, kind, name, has, lacks string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		object := w.object(kind, name)
		err := w.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object)
		object.SetManagedFields(nil)
		if text, _ := object.MarshalJSON(); err == nil && (!strings.Contains(string(text), has) || strings.Contains(string(text), lacks)) {
			return fmt.Errorf("want %s and no %s in %s", has, lacks, text)
		}
		return err
	})
}

func (w *world) awaitGone(t *testing.T, name string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		object := w.object(cilium.Kind.Kind, name)
		if err := w.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s is still there", name), err)
		}
		return nil
	})
}

func TestTheControllerKeepsAPolicyForEachFence(t *testing.T) {
	w := start(t)
	kind, ofTemplate := cilium.Kind.Kind, "paddock-template-"+naming.Digest("base")
	w.create(t, "SandboxPolicy", "default", `egress: {domains: [{name: First.example.com.}]}`)
	w.create(t, "SandboxTemplate", "base", `podTemplate: {spec: {containers: [{name: main, image: app}]}}`)
	w.await(t, kind, "paddock-default", `"toFQDNs":[{"matchName":"first.example.com"}]`, "second")
	w.await(t, kind, ofTemplate, `"toFQDNs":[{"matchName":"first.example.com"}]`, "second")

	t.Run("it follows edits", func(t *testing.T) {
		w.patch(t, "SandboxPolicy", "default", `spec: {egress: {domains: [{name: "*.second.example.com"}]}}`)
		w.await(t, kind, ofTemplate, `"toFQDNs":[{"matchPattern":"*.second.example.com"}]`, "first")
	})
	t.Run("it undoes tampering", func(t *testing.T) {
		for _, edit := range []string{
			`spec: {egress: [{toEntities: [world]}]}`,
			`specs: [{endpointSelector: {}, egress: [{toEntities: [world]}]}]`,
			`{metadata: {labels: null}, spec: {egress: [{toEntities: [world]}]}}`,
		} {
			w.patch(t, kind, ofTemplate, edit)
			w.await(t, kind, ofTemplate, `"paddock.dev/sandbox":"true"`, "world")
		}
		must(t, w.Client.Delete(t.Context(), w.object(kind, ofTemplate)))
		w.await(t, kind, ofTemplate, "second", "world")
	})
	t.Run("no NetworkPolicy opens port 53, and a pass with nothing to change writes nothing", func(t *testing.T) {
		// One pass to settle, and one to count. A range changes only the NetworkPolicies.
		w.patch(t, "SandboxPolicy", "default", `spec: {egress: {cidrs: [{cidr: 10.0.0.0/8}]}}`)
		w.await(t, "SandboxPolicy", "default", `"observedGeneration":3`, "Port 53")
		before := w.writes.Load()
		w.patch(t, "SandboxPolicy", "default", `spec: {egress: {cidrs: [{cidr: 0.0.0.0/0}, {cidr: 192.0.2.1/32, ports: [53]}]}}`)
		w.await(t, "SandboxPolicy", "default", "Port 53 of 192.0.2.1/32", "Every entry")
		if sent := w.writes.Load() - before; sent != 0 {
			t.Errorf("%d writes were sent", sent)
		}
		w.checkNoPlainDNS(t)
	})
	t.Run("a template's own rules get no names", func(t *testing.T) {
		w.patch(t, "SandboxTemplate", "base", `spec: {networkPolicy: {egress: [{ports: [{port: 443}]}]}}`)
		w.await(t, kind, ofTemplate, "egressDeny", `"egress":`)
	})
	t.Run("it goes with its fence, and other policies stay", func(t *testing.T) {
		w.create(t, kind, "paddock-theirs", `{endpointSelector: {}, egress: [{toEntities: [host]}]}`)
		must(t, w.Client.Delete(t.Context(), w.object("SandboxTemplate", "base")))
		w.awaitGone(t, ofTemplate)
		must(t, w.Client.Delete(t.Context(), w.object("SandboxPolicy", "default")))
		w.await(t, kind, "paddock-default", "nothing-allowed", "ownerReferences")
		w.await(t, kind, "paddock-theirs", "host", "egressDeny")
	})
}

func (w *world) checkNoPlainDNS(t *testing.T) {
	var policies networkingv1.NetworkPolicyList
	must(t, w.Client.List(t.Context(), &policies, client.InNamespace(w.namespace)))
	ranges := 0
	for _, policy := range policies.Items {
		for _, rule := range policy.Spec.Egress {
			if len(rule.Ports) == 0 {
				t.Errorf("%s opens every port", policy.Name)
			}
			for _, port := range rule.Ports {
				if port.Port == nil || port.Port.IntVal == 53 || (port.EndPort != nil && port.Port.IntVal <= 53 && 53 <= *port.EndPort) {
					t.Errorf("%s opens port 53: %v", policy.Name, &port)
				}
				if port.EndPort != nil {
					ranges++
				}
			}
		}
	}
	if ranges == 0 {
		t.Error("the range was not opened at all")
	}
}
