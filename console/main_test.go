package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/console"
	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

var cluster *testenv.Cluster

func TestMain(m *testing.M) {
	guesttest.RunIfGuest()
	cluster = must(testenv.Launch())
	defer cluster.Stop()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// user has a console open on one namespace of a real API server, with a real guest behind every sandbox.
type user struct {
	t       *testing.T
	stand   *fakerouter.Stand
	sdk     *client.Client
	console *console.Console
}

func newUser(t *testing.T) *user {
	stand := fakerouter.Start(t, cluster, cluster.Namespace(t))
	return open(t, stand, stand.Config)
}

func open(t *testing.T, stand *fakerouter.Stand, config *rest.Config) *user {
	sdk := must(client.New(client.Options{Config: config, RouterURL: stand.Router.URL}))
	server := must(console.Listen(t.Context(), console.Options{Config: config, SDK: sdk, Namespace: stand.Namespace, OnlyNamespace: true}))
	stopped := make(chan error)
	go func() { stopped <- server.Serve() }()
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		sdk.Close()
	})
	return &user{t, stand, sdk, server}
}

// claim returns a new sandbox, and the path of its page.
func (u *user) claim(name string, labels map[string]string) (*client.Sandbox, string) {
	options := client.ClaimOptions{Namespace: u.stand.Namespace, Pool: "warm", Name: name, Lease: client.NoLease, Labels: labels}
	handle := must(u.sdk.Claim(u.t.Context(), options))
	// The stand-in for the controller writes only the claim's status.
	sandbox := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{Namespace: u.stand.Namespace, Name: handle.Name()}}
	must(0, kubeclient.IgnoreNotFound(cluster.Client.Delete(u.t.Context(), sandbox)))
	sandbox.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "image"}}
	sandbox.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: extensions.GroupVersion.String(), Kind: "SandboxClaim", Name: name, UID: types.UID(handle.UID()), Controller: new(true),
	}}
	must(0, cluster.Client.Create(u.t.Context(), sandbox))
	return handle, "sandboxes/" + u.stand.Namespace + "/" + name
}

func read(response *http.Response, err error) (int, string) {
	defer must(response, err).Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (u *user) get(path string) string {
	_, page := read(http.Get(u.console.Link() + path))
	return page
}

func (u *user) post(path string, form url.Values) string {
	_, page := read(http.PostForm(u.console.Link()+path, form))
	return page
}

// await asks for a page until it has every text, since the lists follow the cluster with a delay.
func (u *user) await(path string, texts ...string) (page string) {
	u.t.Helper()
	testenv.Eventually(u.t, func() error {
		page = u.get(path)
		return lacking(page, texts...)
	})
	return page
}

func (u *user) expect(page string, texts ...string) {
	u.t.Helper()
	if err := lacking(page, texts...); err != nil {
		u.t.Error(err)
	}
}

func (u *user) expectNone(page string, texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		if strings.Contains(page, text) {
			u.t.Errorf("the page has %q:\n%s", text, page)
		}
	}
}

func lacking(page string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(page, text) {
			return fmt.Errorf("the page lacks %q:\n%s", text, page)
		}
	}
	return nil
}
