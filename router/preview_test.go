package router

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// These tests are of who may open a preview. test/previews has a real browser, gateway and dev server.

const withPreviews = "--preview-domain=previews.test"

var isPublic = holding(api.ConditionPublicPreviews, api.ReasonPreviewsRequested, "")

func originOf(port string, uid types.UID) string {
	return "https://" + port + "-" + strings.ReplaceAll(string(uid), "-", "") + ".previews.test"
}

// visit sends "METHOD URL" to the replica, whatever the URL's host. Headers are name, value, name, value.
func (r *replica) visit(request string, headers ...string) (text string, header http.Header) {
	method, target, _ := strings.Cut(request, " ")
	req, _ := http.NewRequest(method, target, nil)
	req.URL.Scheme, req.URL.Host = "http", r.traffic
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return err.Error(), nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body), resp.Header
}

// tryVisit takes want as "STATUS TEXT", where the text is a part of the body.
func (r *replica) tryVisit(request, want string, headers ...string) error {
	if got, _ := r.visit(request, headers...); got[:4] != want[:4] || !strings.Contains(got, want[4:]) {
		return fmt.Errorf("%.100s with %.60q: got %q, want %q", request, headers, got, want)
	}
	return nil
}

func (r *replica) expectVisit(request, want string, headers ...string) {
	r.t.Helper()
	if err := r.tryVisit(request, want, headers...); err != nil {
		r.t.Error(err)
	}
}

func (r *replica) awaitVisit(request, want string, headers ...string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error { return r.tryVisit(request, want, headers...) })
}

// link mints a token for a port, which more parameters may follow.
func (r *replica) link(c call, port string) (minted routerwire.Token) {
	r.t.Helper()
	got, _ := r.visit(fmt.Sprintf("POST http://router/v1/tokens?namespace=%s&sandbox=%s&port=%s", c.in.name, c.name, port), "Authorization", "Bearer "+c.token)
	if json.Unmarshal([]byte(got[4:]), &minted) != nil || minted.Link == "" {
		r.t.Fatal(got)
	}
	return minted
}

// open returns the header that a browser sends after it has opened a link.
func (r *replica) open(link string) []string {
	r.t.Helper()
	got, header := r.visit("GET " + link)
	cookie, err := http.ParseSetCookie(header.Get("Set-Cookie"))
	if err != nil || !strings.HasPrefix(cookie.Name, "__Host-") || !cookie.HttpOnly || header.Get("Referrer-Policy") != "no-referrer" {
		r.t.Fatalf("got %s with %v", got, header)
	}
	headers := []string{"Cookie", cookie.Name + "=" + cookie.Value}
	origin, _, _ := strings.Cut(link, "/.paddock/")
	landing := "GET " + origin + header.Get("Location")
	r.expectVisit(landing, "200 Opening", headers...)
	r.expectVisit(landing+"x", "403 open the link again", headers...)
	r.expectVisit(landing, "403 allow cookies")
	return headers
}

// socket returns a channel that is closed when the WebSocket is.
func (r *replica) socket(origin string, headers ...string) <-chan struct{} {
	r.t.Helper()
	options := &websocket.DialOptions{Host: strings.TrimPrefix(origin, "https://"), HTTPHeader: http.Header{"Origin": {origin}}}
	for i := 0; i < len(headers); i += 2 {
		options.HTTPHeader.Set(headers[i], headers[i+1])
	}
	conn, _, err := websocket.Dial(r.t.Context(), "ws://"+r.traffic+"/socket", options) //nolint:bodyclose // Dial has closed it.
	check(r.t, err)
	return conn.CloseRead(r.t.Context()).Done()
}

func awaitClosed(t *testing.T, closed <-chan struct{}) {
	t.Helper()
	testenv.Eventually(t, func() error {
		select {
		case <-closed:
			return nil
		default:
			return os.ErrExist
		}
	})
}

// app is a user's server. It says what it was asked, and holds WebSockets open.
func app(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/socket" {
		fmt.Fprintf(w, "app %s at %s via %s with [%s%s%s]", r.RequestURI, r.Host, r.Header.Get(guestwire.HeaderCallerVia),
			r.Header.Get("Cookie"), r.Header.Get("Authorization"), r.Header.Get("E2b-Traffic-Access-Token"))
	} else if conn, err := websocket.Accept(w, r, nil); err == nil {
		<-conn.CloseRead(r.Context()).Done()
	}
}

func TestALinkOpensOnePortOfOneSandbox(t *testing.T) {
	n, r, other := newTenant(t), startReplica(t, withPreviews), startReplica(t, withPreviews)
	box, neighbour, port := n.running("box"), n.running("neighbour"), listen(t, "127.0.0.1:0", app)
	owner, origin := call{in: n, name: "box", token: n.account("all", proxyRule()).token}, originOf(port, box.UID)
	minted := r.link(owner, port)
	if !strings.HasPrefix(minted.Link, origin+"/") {
		t.Fatalf("got %s, want it at %s", minted.Link, origin)
	}
	cookie, bearer := r.open(minted.Link), []string{"Authorization", "Bearer " + minted.Token}
	other.expectVisit("GET "+origin+"/a?b", "200 app /a?b at 127.0.0.1:"+port+" via scoped-token with []", cookie...)
	r.expectVisit("GET "+origin, "200 with []", bearer...)
	r.expectVisit("GET "+origin, "200 with [Bearer the-apps]", append(cookie, "Authorization", "Bearer the-apps")...)
	r.expectVisit("GET "+origin+"/.paddock/x", "400 whole preview link", cookie...)
	for _, elsewhere := range []string{originOf(r.port, box.UID), originOf(port, neighbour.UID)} {
		r.expectVisit("GET "+elsewhere, "401 another preview", cookie...)
		r.expectVisit("GET "+elsewhere, "401 another preview", bearer...)
		r.expectVisit("GET "+strings.Replace(minted.Link, origin, elsewhere, 1), "401 another preview")
	}
	r.expectVisit("GET "+origin, "401 another preview", "Authorization", "Bearer "+r.scoped(owner, "").token)
	real, _ := r.visit("GET " + origin)
	if madeUp, _ := r.visit("GET " + originOf(port, "0123456789abcdef0123456789abcdef")); real != madeUp || !strings.HasPrefix(real, "403") {
		t.Errorf("got %s for a real ID and %s for a made-up one", real, madeUp)
	}
	testenv.Eventually(t, func() error {
		if lines, _ := os.ReadFile(r.auditFile); !strings.Contains(string(lines), `"result":"LinkOpened"`) || strings.Contains(string(lines), minted.Token) {
			return fmt.Errorf("want the link's use, and not its token, in %s", lines)
		}
		return nil
	})

	brief := r.link(owner, port+"&seconds=5")
	cookie = r.open(brief.Link)
	awaitClosed(t, r.socket(origin, cookie...))
	r.expectVisit("GET "+origin, "401 expired", cookie...)
	r.expectVisit("GET "+brief.Link, "401 <p>this preview&#39;s link has expired", "Accept", "text/html")
}

func TestAnotherPageCannotUseTheVisitorsCookie(t *testing.T) {
	n, r := newTenant(t), startReplica(t, withPreviews)
	origin, sibling := originOf(r.port, n.running("box").UID), originOf(r.port, n.running("sibling").UID)
	cookie := r.open(r.link(call{in: n, name: "box", token: n.account("all", proxyRule()).token}, r.port).Link)
	for _, test := range [][]string{
		{"GET /", "200 hello", "Sec-Fetch-Site", "none"},
		{"POST /", "200 hello", "Sec-Fetch-Site", "same-origin", "Origin", "null"},
		{"GET /", "200 hello", "Origin", origin},
		{"GET /", "403 another site", "Origin", sibling},
		{"GET /", "403 another site", "Sec-Fetch-Site", "same-site"},
		{"POST /", "403 another site", "Sec-Fetch-Site", "cross-site"},
		{"GET //x.test/a?b", `403 href="` + origin + `//x.test/a?b"`, "Sec-Fetch-Site", "same-site", "Accept", "text/html"},
		{"GET /worker.js", "403 service worker", "Service-Worker", "script"},
		{"GET /folder/worker.js", "200 hello", "Service-Worker", "script"},
	} {
		r.expectVisit(strings.Replace(test[0], " ", " "+origin, 1), test[1], append(test[2:], cookie...)...)
	}
}

func TestAPreviewNeverReachesTheGuestOrTheRouter(t *testing.T) {
	// Every caller of this test is on loopback, which this label lets in at the router's own name.
	n, r := newTenant(t, api.LabelRouterPortForward), startReplica(t, withPreviews, "--path-prefix=/s")
	guestPort, port := listen(t, "127.0.0.1:0", saying("the guest")), listen(t, "127.0.0.1:0", app)
	box := n.sandbox("box")
	n.pod("box", "127.0.0.1", of(box), func(p *corev1.Pod) { p.Annotations = map[string]string{api.AnnotationGuestPort: guestPort} })
	n.running("claimed", claimedBy("claim"))
	n.report(box, api.PhaseRunning, isPublic)
	owner, origin := call{in: n, name: "box", token: n.account("all", proxyRule()).token}, originOf(port, box.UID)
	r.awaitVisit("GET "+origin, "200 app")

	routing := []string{routerwire.HeaderNamespace, n.name, routerwire.HeaderID, "claimed", routerwire.HeaderPort, r.port}
	r.expectVisit("GET http://router/", "200 hello", routing...)
	r.expectVisit("GET "+origin, "200 app", routing...)
	for _, path := range []string{"/healthz", "/v1/tokens", "/sandboxes", "/execute", "/paddock/v1/exec", "/s/" + n.name + "/claimed/" + r.port + "/"} {
		r.expectVisit("POST "+origin+path, "200 app "+path, "Authorization", "Bearer "+owner.token, "E2b-Sandbox-Id", "x")
	}
	for _, host := range []string{"x.previews.test", "X.Previews.Test.:443", "a." + origin[len("https://"):]} {
		r.expectVisit("GET http://"+host, "400 <port>-<id>.previews.test", routing...)
	}
	r.expectVisit("GET http://api.previews.test", "401 API key", routing...)

	r.expectVisit("POST "+originOf(guestPort, box.UID)+"/execute", "403 not available")
	r.expectVisit("GET "+originOf("49983", box.UID)+"/files", "401 access token")
	r.expectVisit("POST "+originOf("49999", box.UID)+"/execute", "401 access token")
	for _, refused := range []string{"49983", "49999", "61997", "61998", "0", "65536"} {
		if got := r.mint(owner, "&port="+refused); !strings.HasPrefix(got, "400 ") {
			t.Errorf("port %s: got %s", refused, got)
		}
	}
}

func TestATokenForAPortReachesOnlyThatPort(t *testing.T) {
	n, r := newTenant(t), startReplica(t)
	box, guestPort := n.sandbox("box"), listen(t, "127.0.0.1:0", saying("the guest"))
	n.pod("box", "127.0.0.1", of(box), func(p *corev1.Pod) { p.Annotations = map[string]string{api.AnnotationGuestPort: guestPort} })
	owner := call{in: n, name: "box", token: n.account("all", proxyRule()).token}
	c := r.scoped(owner, "&port="+r.port)
	r.expect(c, "hello")
	c.headers = map[string]string{routerwire.HeaderPort: "8888"}
	r.expect(c, forbidden+": this token reaches only port "+r.port)
	if got := r.mint(c, ""); !strings.HasPrefix(got, forbidden) {
		t.Errorf("it minted %s", got)
	}
	c = r.scoped(owner, "&port="+guestPort)
	c.headers = map[string]string{routerwire.HeaderPort: guestPort}
	r.expect(c, forbidden+": port "+guestPort+" belongs to")
}

func TestPublicPreviewsEndWithTheirCondition(t *testing.T) {
	n, r := newTenant(t), startReplica(t, withPreviews, "--max-requests-per-sandbox=2")
	box, port := n.running("box"), listen(t, "127.0.0.1:0", app)
	origin := originOf(port, box.UID)
	r.expectVisit("GET "+origin, "403 private")
	n.report(box, api.PhaseRunning, isPublic)
	r.awaitVisit("GET "+origin, "200 via public with []", "Cookie", "__Host-paddock-preview=stale", "Sec-Fetch-Site", "cross-site")

	// The strangers' share is one request, and the owner still gets in.
	testenv.Eventually(t, func() error {
		if _, metrics := get("http://" + r.health + "/metrics"); !strings.Contains(metrics, "paddock_router_open_requests 0") {
			return os.ErrExist
		}
		return nil
	})
	closed := r.socket(origin)
	r.expectVisit("GET "+origin, "429 limit of 1 open")
	r.expect(call{in: n, name: "box", token: n.account("all", proxyRule()).token}, "hello")

	n.report(box, api.PhaseRunning)
	awaitClosed(t, closed)
	r.expectVisit("GET "+origin, "403 private")
}

func TestAVisitWakesASleeper(t *testing.T) {
	n, r := newTenant(t), startReplica(t, withPreviews)
	box := n.asleep("box")
	cookie := r.open(r.link(call{in: n, name: "box", token: n.account("all", proxyRule()).token}, r.port).Link)
	r.expectVisit("GET "+originOf(r.port, box.UID), "403 private")
	if r.patches.Load() != 0 {
		t.Error("a stranger woke it")
	}
	answered := make(chan error, 1)
	go func() { answered <- r.tryVisit("GET "+originOf(r.port, box.UID), "200 hello", cookie...) }()
	n.awaitActiveAfter("box", time.Time{})
	n.pod("box", "127.0.0.1", of(box))
	n.report(box, api.PhaseRunning)
	check(t, <-answered)
}

func TestATenantCannotTakeAnothersOrigin(t *testing.T) {
	ours, theirs, r := newTenant(t), newTenant(t), startReplica(t, withPreviews)
	claim := &extensions.SandboxClaim{ObjectMeta: ours.meta("owner")}
	claim.Spec.WarmPoolRef.Name = "pool"
	check(t, cluster.Client.Create(ctx, claim))
	box, origin := ours.running("box", claimedBy(claim.UID)), originOf(r.port, claim.UID)
	r.expectVisit("GET "+origin, "200 hello", r.open(r.link(call{in: ours, name: "box", token: ours.account("all", claimRule).token}, r.port).Link)...)

	theirs.report(theirs.running("forged", claimedBy(claim.UID)), api.PhaseRunning, isPublic)
	if got := r.mint(call{in: theirs, name: "forged", token: theirs.account("all", claimRule).token}, "&port="+r.port); !strings.HasPrefix(got, "502 NotFound") {
		t.Errorf("the forger minted %s", got)
	}
	// The watch keeps its order, so once it shows this one it has the forgery.
	later := theirs.running("later")
	theirs.report(later, api.PhaseRunning, isPublic)
	r.awaitVisit("GET "+originOf(r.port, later.UID), "200 hello")
	r.expectVisit("GET "+origin, "403 private")

	ours.report(box, api.PhaseRunning, isPublic)
	r.awaitVisit("GET "+origin, "200 hello")
	check(t, cluster.Client.Patch(ctx, box, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"operatingMode":"Suspended"}}`))))
	r.awaitVisit("GET "+origin, "502 not available (Suspended)\"}")
}

func TestPreviewsOfAKeysSandbox(t *testing.T) {
	r, port := startReplica(t, withPreviews), listen(t, "127.0.0.1:0", app)
	b := newBackend(t, r)
	box, other := b.obtain(`POST /sandboxes {"network":{"maskRequestHost":"app.test:${PORT}"}}`), b.obtain("POST /sandboxes")
	at := func(port string) string { return "https://" + port + "-" + box.SandboxID + "." + box.Domain }
	const token = "E2b-Traffic-Access-Token"
	r.expectVisit("GET "+at(port), "403 private")
	r.expectVisit("GET "+at(port), "200 at app.test:"+port+" via api-key with []", token, box.TrafficAccessToken)
	r.expectVisit("GET "+at(port), "401 traffic token", token, other.TrafficAccessToken)
	r.expectVisit("GET "+at(b.guestPort), "403 commands and files", token, box.TrafficAccessToken)

	// E2B's SDKs use these names when they are given only a domain.
	r.expectVisit("GET https://api.previews.test/v2/sandboxes", "200 "+box.SandboxID, "X-API-Key", b.secret)
	r.expectVisit("GET "+at("49983")+"/files", "200 guest /files", "X-Access-Token", box.EnvdAccessToken)
	r.expectVisit("GET "+at("49983")+"/files", "401 access token", other.headers()...)
	r.expectVisit("GET "+at("49983")+box.link("a", "read", ""), "200 guest /files")
	r.expectVisit("GET "+at("49983")+other.link("a", "read", ""), "401 signature")
	r.expectVisit("POST "+at("49999")+"/execute", "200 guest /paddock/interpreter/execute", "X-Access-Token", box.EnvdAccessToken)
	r.expectVisit("POST "+at("49999")+"/execute", "401 access token", token, box.TrafficAccessToken)

	links := "POST /sandboxes/" + box.SandboxID + "/preview-links "
	for body, want := range map[string]string{`{}`: "400 port", `{"port":49983}`: "400 belongs to", `{"port":80,"seconds":43201}`: "400 seconds"} {
		b.expect(links+body, want)
	}
	var made struct{ URL string }
	check(t, json.Unmarshal([]byte(b.send(links + `{"port":` + port + `}`)[4:]), &made))
	cookie := r.open(made.URL)
	r.expectVisit("GET "+at(port), "200 at app.test:", cookie...)
	link, _ := url.Parse(made.URL)
	r.expect(call{in: b.tenant, name: "any", token: link.Query().Get("token")}, unauthenticated+": this token is from a link")

	byLink, byToken := r.socket(at(port), cookie...), r.socket(at(port), token, box.TrafficAccessToken)
	check(t, cluster.Client.Delete(ctx, b.key))
	awaitClosed(t, byLink)
	awaitClosed(t, byToken)
	b.withKey("backend")
	r.expectVisit("GET "+at(port), "401 revoked", cookie...)
}

func TestAKeysSandboxIsPublicIfItAsksAndThePolicyAllows(t *testing.T) {
	r := startReplica(t, withPreviews)
	b := newBackend(t, r)
	const insisting = `POST /sandboxes {"network":{"allowPublicTraffic":true}}`
	b.expect(insisting, "403 publicPreviews")
	if len(b.claims()) != 0 {
		t.Errorf("there are claims: %v", b.claims())
	}
	b.expect("POST /sandboxes", `201 "allowPublicTraffic":false`)

	b.allowsPublic.Store(true)
	for create, want := range map[string]string{
		insisting: "200 hello", "POST /sandboxes": "200 hello", `POST /sandboxes {"network":{"allowPublicTraffic":false}}`: "403 private",
	} {
		r.expectVisit("GET "+originOf(r.port, types.UID(b.obtain(create).SandboxID)), want)
	}

	b.router = startReplica(t)
	b.await(insisting, "400 router.previews.domain")
	b.expect("POST /sandboxes/"+b.obtain("POST /sandboxes").SandboxID+`/preview-links {"port":80}`, "501 router.previews.domain")
}
