package router

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// These tests are of who may do what. test/e2b has E2B's own SDKs, real pods, pauses and forks.

// backend is someone who holds an API key.
type backend struct {
	tenant
	router *replica
	secret string
	key    *v1alpha1.SandboxKey
	// guestPort is where its sandboxes' guest listens.
	guestPort string
	// allowsPublic is what the policy of its new sandboxes says of public previews.
	allowsPublic *atomic.Bool
}

// newBackend gives a new namespace a template and a key, and plays the controller for its claims. Their guest says what it was asked.
func newBackend(t *testing.T, r *replica, edits ...func(*v1alpha1.SandboxKeySpec)) backend {
	b := backend{tenant: newTenant(t), router: r, allowsPublic: new(atomic.Bool)}
	template := &extensions.SandboxTemplate{ObjectMeta: b.meta("only")}
	template.Annotations, template.Spec.PodTemplate.Spec = map[string]string{api.AnnotationGuest: api.GuestInject}, podSpec()
	check(t, cluster.Client.Create(ctx, template))
	b.guestPort = listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "guest %s for %s as %q with %q", r.URL.Path, r.Header.Get(guestwire.HeaderCaller), r.Header.Get(guestwire.HeaderUser), r.Header.Get("X-Access-Token"))
	})
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			for _, claim := range b.claims() {
				if claim.Status.Sandbox.Name == "" {
					b.pod(claim.Name, "127.0.0.1", of(b.sandbox(claim.Name, claimedBy(claim.UID))), func(p *corev1.Pod) {
						p.Annotations = map[string]string{api.AnnotationGuestPort: b.guestPort}
					})
					conditions := condition("Ready", "DependenciesReady")
					if b.allowsPublic.Load() {
						conditions += "," + condition(api.ConditionPublicPreviews, api.ReasonPreviewsRequested)
					}
					b.setStatus(&claim, `"sandbox":{"name":"`+claim.Name+`"},"conditions":[`+conditions+`]`)
				}
			}
		}
	})
	return b.withKey("backend", edits...)
}

func condition(kind, reason string) string {
	return fmt.Sprintf(`{"type":%q,"status":"True","reason":%q,"message":"Its node is gone.","lastTransitionTime":"2026-01-02T03:04:05Z"}`, kind, reason)
}

func (b backend) setStatus(claim *extensions.SandboxClaim, fields string) {
	check(b.t, cluster.Client.Status().Patch(ctx, claim, client.RawPatch(types.MergePatchType, []byte(`{"status":{`+fields+`}}`))))
}

func (b backend) withKey(name string, edits ...func(*v1alpha1.SandboxKeySpec)) backend {
	b.secret = apikey.New(b.name)
	b.key = &v1alpha1.SandboxKey{ObjectMeta: b.meta(name), Spec: v1alpha1.SandboxKeySpec{Hash: apikey.Hash(b.secret)}}
	for _, edit := range edits {
		edit(&b.key.Spec)
	}
	check(b.t, cluster.Client.Create(ctx, b.key))
	b.await("GET /templates/aliases/base", "200 ")
	return b
}

func (b backend) claims() []extensions.SandboxClaim {
	var list extensions.SandboxClaimList
	check(b.t, cluster.Client.List(ctx, &list, client.InNamespace(b.name)))
	return list.Items
}

// send takes "METHOD PATH BODY", and headers as name, value, name, value. It returns "STATUS BODY".
func (b backend) send(request string, headers ...string) string {
	parts := append(strings.SplitN(request, " ", 3), "")
	req, _ := http.NewRequest(parts[0], "http://"+b.router.traffic+parts[1], strings.NewReader(parts[2]))
	if len(headers) == 0 || headers[0] == "Idempotency-Key" {
		req.Header.Set("X-API-Key", b.secret)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body)
}

// try takes want as "STATUS TEXT", where the text is a part of the body.
func (b backend) try(request, want string, headers ...string) error {
	if got := b.send(request, headers...); got[:4] != want[:4] || !strings.Contains(got, want[4:]) {
		return fmt.Errorf("%.100s: got %q, want %q", request, got, want)
	}
	return nil
}

func (b backend) expect(request, want string, headers ...string) {
	b.t.Helper()
	if err := b.try(request, want, headers...); err != nil {
		b.t.Error(err)
	}
}

func (b backend) await(request, want string, headers ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error { return b.try(request, want, headers...) })
}

type created struct{ SandboxID, EnvdAccessToken, TrafficAccessToken, Domain string }

func (c created) headers(more ...string) []string {
	return append([]string{"E2b-Sandbox-Id", c.SandboxID, "X-Access-Token", c.EnvdAccessToken}, more...)
}

func (b backend) obtain(request string, headers ...string) (c created) {
	b.t.Helper()
	if got := b.send(request, headers...); json.Unmarshal([]byte(got[4:]), &c) != nil || c.EnvdAccessToken == "" {
		b.t.Fatalf("%s: got %s", request, got)
	}
	return c
}

func (c created) link(path, operation, expiry string) string {
	sum := sha256.Sum256([]byte(strings.TrimSuffix(path+":"+operation+"::"+c.EnvdAccessToken+":"+expiry, ":")))
	return "/files?" + url.Values{"path": {path}, "signature": {"v1_" + base64.RawStdEncoding.EncodeToString(sum[:])}, "signature_expiration": {expiry}}.Encode()
}

func TestAKeyReachesOnlyItsOwnNamespace(t *testing.T) {
	r := startReplica(t)
	ours, theirs := newBackend(t, r), newBackend(t, r)
	box, other := ours.obtain(`POST /v2/sandboxes {"envVars":{"TOKEN":"s3cret"}}`), theirs.obtain("POST /sandboxes")
	ours.expect("GET /health", `200 for paddock:key:backend as "ada" with ""`, box.headers("Authorization", "Basic YWRhOg==")...)
	ours.expect("GET /health", `200 as ""`, box.headers(guestwire.HeaderUser, "root")...)
	ours.expect("POST /execute", "501 does not serve", box.headers()...)
	if stored, _ := json.Marshal(ours.claims()); strings.Contains(string(stored), "s3cret") || !strings.Contains(string(stored), `"paddock:key:backend"`) {
		t.Errorf("want a creator and no variable's value in %s", stored)
	}

	const absent = "0123456789abcdef0123456789abcdef"
	for _, call := range []string{"GET /sandboxes/ID", "DELETE /sandboxes/ID", "POST /v2/sandboxes/ID/connect", "POST /sandboxes/ID/pause", "POST /sandboxes/ID/fork"} {
		real, madeUp := theirs.send(strings.Replace(call, "ID", box.SandboxID, 1)), theirs.send(strings.Replace(call, "ID", absent, 1))
		if real != madeUp || !strings.HasPrefix(real, "404") {
			t.Errorf("%s: got %s for a real ID and %s for a made-up one", call, real, madeUp)
		}
	}
	for _, id := range []string{box.SandboxID, absent} {
		theirs.expect("GET /health", "401 not this sandbox's", created{SandboxID: id, EnvdAccessToken: other.EnvdAccessToken}.headers()...)
	}
	if listed := theirs.send("GET /v2/sandboxes"); strings.Contains(listed, box.SandboxID) || strings.Contains(listed, "AccessToken") {
		t.Errorf("got %s", listed)
	}

	// A copy of the hash must not draw the key's sandboxes into another namespace.
	check(t, cluster.Client.Create(ctx, &v1alpha1.SandboxKey{ObjectMeta: theirs.meta("a-copy"), Spec: ours.key.Spec}))
	theirs.withKey("later")
	ours.expect("GET /v2/sandboxes", "200 "+box.SandboxID)
	testenv.Eventually(t, func() error {
		if lines, _ := os.ReadFile(r.auditFile); !strings.Contains(string(lines), `"caller":"paddock:key:backend","via":"api-key"`) || strings.Contains(string(lines), ours.secret) {
			return fmt.Errorf("want the key's name, and not the key, in %s", lines)
		}
		return nil
	})
}

func TestRevokingAKeyEndsItsTokensAndLinks(t *testing.T) {
	b := newBackend(t, startReplica(t))
	box, anonymous := b.obtain("POST /v2/sandboxes"), []string{"Accept", "*/*"}
	soon, past := fmt.Sprint(time.Now().Unix()+600), fmt.Sprint(time.Now().Unix()-1)
	for request, want := range map[string]string{
		"GET " + box.link("a", "read", ""):                                         "200 guest /files",
		"POST " + box.link("a", "write", soon):                                     "200 guest /files",
		"POST " + box.link("a", "read", ""):                                        "401 signature is wrong",
		"GET " + box.link("a", "read", past):                                       "401 expired",
		"GET " + strings.Replace(box.link("a", "read", past), past, soon, 1):       "401 signature is wrong",
		"GET " + strings.Replace(box.link("a", "read", ""), "path=a", "path=b", 1): "401 signature is wrong",
		"GET " + box.link("a", "read", "") + "&username=root":                      "401 signature is wrong",
		"GET " + box.link("a", "read", "") + "&path=b":                             "400 one path",
	} {
		b.expect(request, want, anonymous...)
	}

	successor := b.withKey("successor")
	check(t, cluster.Client.Delete(ctx, b.key))
	b.await("GET /v2/sandboxes", "401 revoked")
	b.expect("GET /health", "401 revoked", box.headers()...)
	b.expect("GET "+box.link("a", "read", ""), "401 API key is gone", anonymous...)
	box = successor.obtain("POST /v2/sandboxes/" + box.SandboxID + "/connect")
	successor.expect("GET /health", "200 guest", box.headers()...)

	successor.key.Spec.Expires = new(metav1.Now())
	check(t, cluster.Client.Update(ctx, successor.key))
	successor.await("GET /v2/sandboxes", "401 expired")
	successor.expect("GET /health", "401 revoked", box.headers()...)
}

func TestCreatesAreIdempotentAcrossReplicasAndLimited(t *testing.T) {
	first := newBackend(t, startReplica(t), func(key *v1alpha1.SandboxKeySpec) { key.MaxSandboxes = 3 })
	second := first
	second.router = startReplica(t)
	answers := make(chan string)
	for i := range 8 {
		go func() {
			answers <- []backend{first, second}[i%2].send("POST /v2/sandboxes {}", "Idempotency-Key", "once")
		}()
	}
	for range 8 {
		if got := <-answers; len(first.claims()) != 1 || !strings.Contains(got, strings.ReplaceAll(string(first.claims()[0].UID), "-", "")) {
			t.Errorf("got %s, and there are %d claims", got, len(first.claims()))
		}
	}
	first.expect(`POST /v2/sandboxes {"envVars":{"A":"b"}}`, "409 different request", "Idempotency-Key", "once")

	for range 8 {
		go func() { answers <- first.send("POST /v2/sandboxes") }()
	}
	statuses := map[string]int{}
	for range 8 {
		statuses[(<-answers)[:3]]++
	}
	if statuses["201"] != 2 || statuses["429"] != 6 {
		t.Errorf("got %v", statuses)
	}
	box := first.obtain("POST /v2/sandboxes {}", "Idempotency-Key", "once")
	first.expect("DELETE /sandboxes/"+box.SandboxID, "204 ")
	first.expect("GET /health", "502 was not found", box.headers()...)
	first.expect("POST /v2/sandboxes", "201 sandboxID")

	first.withKey("slow", func(key *v1alpha1.SandboxKeySpec) { key.RequestsPerSecond = 1 }).await("GET /templates/aliases/base", "429 1 calls a second")
}

func TestDeadlinesAreOnTheClaim(t *testing.T) {
	b := newBackend(t, startReplica(t))
	// It gives the minutes until the claim's shutdown and its suspension.
	deadlines := func() string {
		minutes := func(at time.Time) any {
			if at.IsZero() {
				return "never"
			}
			return int(time.Until(at).Round(10 * time.Minute).Minutes())
		}
		claim := b.claims()[0]
		var shutdown time.Time
		if at := claim.Spec.Lifecycle.ShutdownTime; at != nil {
			shutdown = at.Time
		}
		suspension, _ := time.Parse(time.RFC3339, claim.Annotations[api.AnnotationSuspendAt])
		return fmt.Sprintf("%v %v", minutes(shutdown), minutes(suspension))
	}
	for create, steps := range map[string][][2]string{
		`{"timeout":3600}`: {
			{"GET ID", "60 never"}, {`POST ID/connect {"timeout":600}`, "60 never"}, {`POST ID/connect {"timeout":7200}`, "120 never"},
			{`POST ID/timeout {"timeout":600}`, "10 never"}, {`PUT ID/paused-retention {"pausedRetentionSeconds":3600}`, "10 never"},
		},
		`{"timeout":3600,"autoPause":true}`: {
			{"GET ID", "never 60"}, {`PUT ID/paused-retention {"pausedRetentionSeconds":3600}`, "120 60"},
			{`POST ID/timeout {"timeout":600}`, "70 10"}, {`PUT ID/paused-retention {"pausedRetentionSeconds":null}`, "never 10"},
		},
	} {
		path := "/sandboxes/" + b.obtain("POST /sandboxes "+create).SandboxID
		for _, step := range steps {
			if got := b.send(strings.Replace(step[0], "ID", path, 1)); got[0] != '2' || deadlines() != step[1] {
				t.Errorf("%s, then %s: got %s and the deadlines %s, want %s", create, step[0], got, deadlines(), step[1])
			}
		}
		b.expect("DELETE "+path, "204 ")
	}
}

func TestASandboxThatIsPausedOrCannotWakeGetsNoDeadline(t *testing.T) {
	b := newBackend(t, startReplica(t))
	path := "/sandboxes/" + b.obtain("POST /sandboxes").SandboxID
	become := func(phase api.Phase, record string) {
		claim := &b.claims()[0]
		patch := fmt.Sprintf(`{"metadata":{"annotations":{"paddock.dev/e2b":%q}},"spec":{"lifecycle":{"shutdownTime":null}}}`, record)
		check(t, cluster.Client.Patch(ctx, claim, client.RawPatch(types.MergePatchType, []byte(patch))))
		b.setStatus(claim, `"conditions":[`+condition(api.ConditionPhase, string(phase))+`]`)
	}
	for phase, record := range map[api.Phase]string{api.PhaseWaking: `{"changing":true}`, api.PhaseSuspended: `{"end":"2020-01-01T00:00:00Z"}`} {
		become(phase, record)
		b.expect("POST "+path+`/timeout {"timeout":60}`, "409 paused")
		if at := b.claims()[0].Spec.Lifecycle.ShutdownTime; at != nil {
			t.Errorf("%s: it is to be deleted at %v", phase, at)
		}
		b.expect("PUT "+path+`/paused-retention {"pausedRetentionSeconds":86400}`, "204 ")
		if at := b.claims()[0].Spec.Lifecycle.ShutdownTime; at == nil || time.Until(at.Time) < 23*time.Hour {
			t.Errorf("%s: a day's retention ends at %v", phase, at)
		}
	}
}

func TestALossFailsOneRequest(t *testing.T) {
	b := newBackend(t, startReplica(t))
	box := b.obtain("POST /sandboxes")
	b.setStatus(&b.claims()[0], `"conditions":[`+condition(api.ConditionLost, api.ReasonFilesLost)+`]`)
	b.await("GET /files", "500 has lost work. Its node is gone.", box.headers()...)
	b.expect("GET /files", "200 guest", box.headers()...)
}

func TestWhatIsMalformedOrNotServedIsRefused(t *testing.T) {
	b := newBackend(t, startReplica(t))
	for request, want := range map[string]string{
		`POST /sandboxes {`:                                           "400 cannot read the body",
		`POST /sandboxes {"timeout":"1"}`:                             "400 timeout",
		`POST /sandboxes {"timeout":-1}`:                              "400 from 0 to",
		`POST /sandboxes {"envVars":{"A=B":""}}`:                      "400 envVars",
		`POST /sandboxes {"memoryMB":64}`:                             "400 template's size",
		`POST /sandboxes {"templateID":"../x"}`:                       "404 has these templates: only",
		`POST /sandboxes {"network":{"allowOut":["https://a.test"]}}`: "400 the name alone",
		`POST /sandboxes {"network":{"dnsServers":["10.0.0.1"]}}`:     "501 network.dnsServers",
		`POST /sandboxes {"network":{"allowPublicTraffic":"no"}}`:     "400 true or false",
		`POST /sandboxes {"network":{"maskRequestHost":"a\r\nb"}}`:    "400 maskRequestHost",
		`POST /sandboxes {"network":{"exposeLocalhostPorts":false}}`:  "501 exposeLocalhostPorts",
		`POST /sandboxes {"volumeMounts":[{}]}`:                       "400 cannot name a volume",
		"POST /sandboxes " + strings.Repeat(" ", 1<<20+1):             "413 at most",
		"GET /secrets":                      `501 "code":501`,
		`POST /v3/templates {"name":"app"}`: "400 builds are off",
		"PUT /template-files/x?token=a_b_c": "401 upload token",
		"GET /volumecontent/x/file?path=/a": "401 volume token",
		"PATCH /sandboxes/x":                "501 PATCH",
		"GET /v2/sandboxes?state=asleep":    "400 running or paused",
		"DELETE /templates/only":            "404 snapshot",
	} {
		b.expect(request, want)
	}
	b.expect("POST /sandboxes", "401 paddock key create", "Accept", "*/*")
	b.expect("POST /sandboxes", "401 paddock key create", "X-API-Key", apikey.New(b.name))
	if len(b.claims()) != 0 {
		t.Errorf("there are claims: %v", b.claims())
	}
}

func TestTheRouterWritesOnlyKeysClaims(t *testing.T) {
	n := newTenant(t)
	asRouter, err := client.New(routerConfig, client.Options{Scheme: cluster.Client.Scheme()})
	check(t, err)
	claim := &extensions.SandboxClaim{ObjectMeta: n.meta("someones")}
	claim.Spec.WarmPoolRef.Name = "pool"
	testenv.Eventually(t, func() error {
		if err := asRouter.Create(ctx, claim.DeepCopy(), client.DryRunAll); !apierrors.IsForbidden(err) {
			return fmt.Errorf("creating it: got %w", err)
		}
		return nil
	})
	check(t, cluster.Client.Create(ctx, claim))
	label := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"paddock.dev/key":"x"}}}`))
	for _, err := range []error{asRouter.Patch(ctx, claim, label), asRouter.Delete(ctx, claim)} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("got %v", err)
		}
	}
}
