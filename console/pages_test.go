package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
)

func TestTheListFiltersAndPages(t *testing.T) {
	u := newUser(t)
	u.expect(u.get("sandboxes"), "No sandboxes are in use")
	u.claim("apple", map[string]string{"job": "eval"})
	for i := range 100 {
		claim := &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{Namespace: u.stand.Namespace, Name: fmt.Sprint("pear-", i)}}
		claim.Spec.WarmPoolRef.Name = fakerouter.PoolStuck
		must(0, cluster.Client.Create(t.Context(), claim))
	}
	u.await("sandboxes", "101 in use", "1–100 of 101")
	for query, want := range map[string]string{
		"q=+APP+eval": "1 of 101 match", "label=job!%3Deval": "100 of 101 match", "state=ready": "1 of 101 match",
		"namespace=other": "No sandbox matches", "label=a%3D%3D%3Db": "is not a label selector", "page=99": "101–101 of 101",
	} {
		u.expect(u.get("sandboxes?"+query), want)
	}
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	stand := fakerouter.Start(t, cluster, cluster.Namespace(t))
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "visitor"
	u := open(t, stand, config)
	for path, kind := range map[string]string{"": "sandboxwarmpools", "sandboxes": "sandboxclaims", "alerts": "sandboxalerts", "new": "sandboxwarmpools"} {
		page := u.get(path)
		u.expect(page, "Missing permission", "cannot list resource &#34;"+kind)
		u.expectNone(page, "No sandboxes", "No alerts", "There are no pools", "Nothing is stuck")
	}
	u.await("health", "Missing permission")

	named := metav1.ObjectMeta{Namespace: stand.Namespace, Name: "visitor"}
	must(0, cluster.Client.Create(t.Context(), &rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"*"}, Resources: []string{"sandboxclaims", "sandboxes"}, Verbs: []string{"list", "watch"}},
	}}))
	must(0, cluster.Client.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "visitor"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "visitor"}},
	}))
	u.await("sandboxes", "No sandboxes are in use")
}

func TestALostConnectionIsNamed(t *testing.T) {
	stand := fakerouter.Start(t, cluster, cluster.Namespace(t))
	var down atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(stand.API.URL)))
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(api.Close)
	u := open(t, stand, &rest.Config{Host: api.URL})
	u.await("sandboxes", "No sandboxes are in use")
	down.Store(true)
	api.CloseClientConnections()
	u.expectNone(u.await("sandboxes", "Lost the connection to the cluster"), "No sandboxes")
	down.Store(false)
	u.await("sandboxes", "No sandboxes are in use")
}

func TestWhatASandboxSuppliesStaysText(t *testing.T) {
	const hostile, shown = "<script>x\x1b[2J\u202e", `&lt;script&gt;x\x1b[2J\u202e`
	u := newUser(t)
	sandbox, page := u.claim("box", nil)
	must(0, sandbox.Upload(t.Context(), hostile, strings.NewReader(hostile)))
	process := must(sandbox.Start(t.Context(), client.Command{Args: []string{"echo", hostile}}))
	must(process.Wait(t.Context(), nil, nil))
	alert := &v1alpha1.SandboxAlert{ObjectMeta: metav1.ObjectMeta{Namespace: u.stand.Namespace, Name: "alert"}, Spec: v1alpha1.SandboxAlertSpec{
		SandboxName: "box", SandboxUID: "uid", PodName: "box", PodUID: "uid", NodeName: "node", Time: metav1.NowMicro(),
		Source: v1alpha1.SourceGVisor, Rule: "Rule", Priority: v1alpha1.PriorityError, Fields: map[string]string{"fd.name": hostile},
	}}
	must(0, cluster.Client.Create(t.Context(), alert))
	file := "?file=" + url.QueryEscape(hostile)
	for _, path := range []string{page, page + "/files", page + "/files" + file, page + "/processes?process=" + process.ID(), "alerts"} {
		u.expectNone(u.await(path, shown), "<script>", "\x1b", "\u202e")
	}
	download := must(http.Get(u.console.Link() + page + "/download" + file))
	if _, content := read(download, nil); content != hostile || !strings.HasPrefix(download.Header.Get("Content-Disposition"), "attachment;") {
		t.Errorf("the download is %q, with %v", content, download.Header)
	}
}

func TestALargeFileIsShownInPartAndAMissingOneIsNamed(t *testing.T) {
	u := newUser(t)
	sandbox, page := u.claim("box", nil)
	must(0, sandbox.Upload(t.Context(), "large", strings.NewReader(strings.Repeat("line\r\n", 100_000)+"the end")))
	shown := u.get(page + "/files?file=large")
	u.expect(shown, "line\nline", "the first 256 KiB")
	u.expectNone(shown, "the end")
	u.expect(u.get(page+"/download?file=missing"), "Not found")
	u.expectNone(u.get(page+"/files?path=missing"), "This folder is empty")
}

func TestThePolicyIsPutIntoWords(t *testing.T) {
	u := newUser(t)
	_, page := u.claim("box", nil)
	must(0, cluster.Client.Create(t.Context(), &v1alpha1.SandboxPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: u.stand.Namespace, Name: "default"},
		Spec: v1alpha1.SandboxPolicySpec{
			Egress: v1alpha1.Egress{
				Domains: []v1alpha1.DomainRule{{
					Name: "a.example.test", Ports: []v1alpha1.Port{1, 2, 443}, Secrets: []v1alpha1.SecretRule{{Name: "git"}},
					Paths: []v1alpha1.PathRule{{Name: "read", Methods: []string{"GET"}, Path: "/repo"}},
				}},
				Services: []v1alpha1.ServiceRule{{Name: "db"}}, CIDRs: []v1alpha1.CIDRRule{{CIDR: "10.0.0.0/8", Ports: []v1alpha1.Port{5432}}},
			},
			Ingress:     []v1alpha1.IngressRule{{PodLabels: map[string]string{"app": "web"}, Ports: []v1alpha1.Port{80}}},
			IdleTimeout: "10m", OnAlert: v1alpha1.AlertPolicy{Response: v1alpha1.ResponseDelete},
		},
	}))
	u.expect(u.get(page+"/policy"), "on ports 1, 2 and 443, with the secret <code>git", "GET <code>/repo", "on all its ports", "on port 5432",
		"<code>app=web</code>, directly, on port 80", "sleeps after 10m", "Critical or above deletes it")
}
