package router

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func idleAfter(timeout time.Duration) func(*agents.Sandbox) {
	return func(s *agents.Sandbox) {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, api.AnnotationIdleTimeout, timeout.String())
	}
}

// asleep makes a podless Sandbox whose timeout is so long that no test sees a renewal.
func (n tenant) asleep(name string, edits ...func(*agents.Sandbox)) *agents.Sandbox {
	s := n.sandbox(name, append(edits, idleAfter(time.Hour))...)
	n.report(s, api.PhaseAsleep)
	return s
}

func holding(kind, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.Now()}
}

func (n tenant) report(s *agents.Sandbox, phase api.Phase, more ...metav1.Condition) {
	before := client.MergeFrom(s.DeepCopy())
	s.Status.Conditions = append(more, holding(api.ConditionPhase, string(phase), ""))
	check(n.t, cluster.Client.Status().Patch(ctx, s, before))
}

func (n tenant) awaitActiveAfter(name string, after time.Time) {
	n.t.Helper()
	testenv.Eventually(n.t, func() error {
		var s agents.Sandbox
		check(n.t, cluster.Client.Get(ctx, client.ObjectKey{Namespace: n.name, Name: name}, &s))
		if until, _ := time.Parse(time.RFC3339, s.Annotations[api.AnnotationActiveUntil]); !until.After(after) {
			return fmt.Errorf("%s is active until %v, want after %v", name, until, after)
		}
		return nil
	})
}

func TestFiftyCallersWakeASandboxWithOnePatch(t *testing.T) {
	n := newTenant(t)
	box, token := n.asleep("box"), n.account("all", proxyRule()).token
	r := startReplica(t, "--max-requests-per-sandbox=50")
	// The refusal of one caller too many shows that the other fifty are held.
	answers := make(chan string, 51)
	for range cap(answers) {
		go func() { answers <- r.send(call{in: n, name: "box", token: token}) }()
	}
	if got := <-answers; !strings.HasPrefix(got, "429 TooManyRequests: this sandbox") {
		t.Fatalf("while it slept: got %q", got)
	}
	n.awaitActiveAfter("box", time.Now())
	n.report(box, api.PhaseWaking)
	n.pod("box", "127.0.0.1", of(box))
	for range 50 {
		if got := <-answers; got != "hello" {
			t.Errorf("a held caller got %q", got)
		}
	}
	if got := r.patches.Load(); got != 1 {
		t.Errorf("%d patches, want 1", got)
	}
}

func TestRefusedCallersWakeNothing(t *testing.T) {
	n := newTenant(t)
	n.asleep("box")
	n.asleep("suspended", func(s *agents.Sandbox) { s.Spec.OperatingMode = agents.ModeSuspended })
	n.asleep("control")
	r, token := startReplica(t, "--wake-timeout=1s"), n.account("all", proxyRule()).token
	r.expect(call{in: n, name: "box"}, unauthenticated)
	r.expect(call{in: n, name: "box", token: n.account("idle").token}, forbidden)
	r.expect(call{in: n, name: "box", token: n.account("claimer", claimRule).token}, forbidden)
	r.expect(call{in: n, name: "suspended", token: token},
		"502 Suspended: sandbox suspended in namespace "+n.name+" is suspended; run `paddock resume suspended -n "+n.name+"`")

	// Patches are sent in the background, so wait for one that was asked for later.
	r.expect(call{in: n, name: "control", token: token}, "503 WakeTimeout")
	n.awaitActiveAfter("control", time.Now())
	if got := r.patches.Load(); got != 1 {
		t.Errorf("%d patches, want only the control's", got)
	}
}

func TestAWakeThatTakesTooLongSaysWhy(t *testing.T) {
	n := newTenant(t)
	n.asleep("ignored")
	n.report(n.asleep("slow"), api.PhaseWaking)
	n.report(n.asleep("stuck"), api.PhaseWaking, holding(api.ConditionStuck, api.ReasonUnschedulable, "no node"))
	r, token := startReplica(t, "--wake-timeout=1s"), n.account("all", proxyRule()).token
	for _, c := range []struct{ name, timeout, want string }{
		{"ignored", "5", "1s: check that Paddock's controller is running"},
		{"stuck", "0.25", "250ms: it is stuck (Unschedulable: no node); `paddock why stuck -n "},
		{"slow", "0.25", "250ms: it is still waking"},
	} {
		r.expect(call{in: n, name: c.name, token: token, headers: map[string]string{routerwire.HeaderTimeout: c.timeout}},
			fmt.Sprintf("503 WakeTimeout: sandbox %s in namespace %s did not wake within %s", c.name, n.name, c.want))
	}
}

func TestAnOpenStreamKeepsASandboxAwakeAndRequestsAddNoWrites(t *testing.T) {
	const timeout = 4 * time.Second
	n := newTenant(t)
	n.running("box", idleAfter(timeout))
	r, box := startReplica(t), call{in: n, name: "box", token: n.account("all", proxyRule()).token}
	streams := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	began := time.Now()
	stream, err := http.DefaultClient.Do(box.request(r.traffic, streams, nil))
	check(t, err)
	defer stream.Body.Close()
	n.awaitActiveAfter("box", time.Now().Add(timeout))

	for range 200 {
		r.expect(box, "hello")
	}
	// The bound grows with the time taken, so a slow machine passes too.
	if got, most := int(r.patches.Load()), 1+int(time.Since(began)/(timeout/4)); got > most {
		t.Errorf("%d patches for 200 requests, want at most %d: one in each quarter of the timeout", got, most)
	}
}

func TestAdmissionLetsTheRouterChangeOnlyActiveUntil(t *testing.T) {
	box := newTenant(t).sandbox("box", claimedBy("claim"), idleAfter(time.Hour))
	asRouter, err := client.New(routerConfig, client.Options{Scheme: cluster.Client.Scheme()})
	check(t, err)
	patch := func(text string) error {
		return asRouter.Patch(ctx, box.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(text)), client.DryRunAll)
	}
	refused := func(text string) error {
		if err := patch(text); !strings.Contains(fmt.Sprint(err), "may change only the annotation") {
			return fmt.Errorf("%s: got %w", text, err)
		}
		return nil
	}
	// A new policy takes a moment to apply.
	testenv.Eventually(t, func() error { return refused(`{"spec": {"operatingMode": "Suspended"}}`) })
	const active = `"` + api.AnnotationActiveUntil + `": "2030-01-01T00:00:00Z"`
	check(t, patch(`{"metadata": {"annotations": {`+active+`}}}`))
	for _, metadata := range []string{
		`"labels": {"a": "b"}`,
		`"ownerReferences": null`,
		`"finalizers": ["example.com/hold"]`,
		`"annotations": {` + active + `, "` + api.AnnotationPolicy + `": "open"}`,
		`"annotations": {"` + api.AnnotationIdleTimeout + `": "2s"}`,
		`"annotations": {"` + api.AnnotationIdleTimeout + `": null}`,
	} {
		if err := refused(`{"metadata": {` + metadata + `}}`); err != nil {
			t.Error(err)
		}
	}
}

var passively = map[string]string{routerwire.HeaderPassive: "true"}

func TestAPassiveRequestNeitherWakesNorCountsAsUse(t *testing.T) {
	n := newTenant(t)
	n.asleep("asleep")
	n.report(n.running("falling", idleAfter(time.Hour)), api.PhaseFallingAsleep)
	n.report(n.asleep("waking"), api.PhaseWaking)
	n.running("awake", idleAfter(time.Hour))
	n.running("control", idleAfter(2*time.Second))
	r, token := startReplica(t, "--wake-timeout=1s"), n.account("all", proxyRule()).token
	for name, want := range map[string]string{
		"asleep": "502 Asleep", "falling": "502 Asleep", "waking": "502 NotReady", "awake": "hello",
	} {
		r.expect(call{in: n, name: name, token: token, headers: passively}, want)
	}
	streams := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(routerwire.HeaderPassive) != "" {
			t.Error("the header reached the sandbox")
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	for name, headers := range map[string]map[string]string{"awake": passively, "control": nil} {
		req := call{in: n, name: name, token: token, headers: headers}.request(r.traffic, streams, nil)
		stream, err := http.DefaultClient.Do(req)
		check(t, err)
		defer stream.Body.Close()
	}

	// The control is renewed this far only by a later round of renewals, which has passed over the others.
	n.awaitActiveAfter("control", time.Now().Add(time.Second))
	for _, name := range []string{"asleep", "falling", "waking", "awake"} {
		var s agents.Sandbox
		check(t, cluster.Client.Get(ctx, client.ObjectKey{Namespace: n.name, Name: name}, &s))
		if until := s.Annotations[api.AnnotationActiveUntil]; until != "" {
			t.Errorf("%s is active until %s", name, until)
		}
	}
}

func TestAPassiveRequestIsCutLikeAnyOther(t *testing.T) {
	n := newTenant(t)
	quarantined, left := n.running("quarantined"), n.pod("left", "127.0.0.1", of(n.sandbox("left")))
	r, token := startReplica(t, "--wake-timeout=1s"), n.account("all", proxyRule()).token
	reached := make(chan struct{})
	port := listen(t, "127.0.0.1:0", func(_ http.ResponseWriter, r *http.Request) {
		reached <- struct{}{}
		<-r.Context().Done()
	})
	for name, end := range map[string]func(){
		"quarantined": func() { n.report(quarantined, api.PhaseQuarantined) },
		"left":        func() { check(t, cluster.Client.Delete(ctx, left, client.GracePeriodSeconds(0))) },
	} {
		req := call{in: n, name: name, token: token, headers: passively}.request(r.traffic, port, nil)
		req.Header.Set(routerwire.HeaderTimeout, "30")
		answer := make(chan string, 1)
		go func() { answer <- bodyOrCode(req) }()
		<-reached
		end()
		if got := <-answer; got != string(routerwire.CodeConnectionLost) {
			t.Errorf("%s: got %q, want the request to be cut", name, got)
		}
	}
}

func TestAPassiveStreamDoesNotPreserveAnEarlierUse(t *testing.T) {
	n := newTenant(t)
	// With no idle timeout, a sandbox sleeps only to make room.
	box := n.running("box")
	n.running("control", idleAfter(2*time.Second))
	r, token := startReplica(t), n.account("all", proxyRule()).token
	streams := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	for name, headers := range map[string]map[string]string{"box": passively, "control": nil} {
		req := call{in: n, name: name, token: token, headers: headers}.request(r.traffic, streams, nil)
		stream, err := http.DefaultClient.Do(req)
		check(t, err)
		defer stream.Body.Close()
	}
	r.expect(call{in: n, name: "box", token: token}, "hello")
	n.awaitActiveAfter("control", time.Now().Add(time.Second))
	n.report(box, api.PhaseFallingAsleep)
	n.awaitActiveAfter("control", time.Now().Add(time.Second))
	check(t, cluster.Client.Get(ctx, client.ObjectKeyFromObject(box), box))
	if until := box.Annotations[api.AnnotationActiveUntil]; until != "" {
		t.Errorf("it was woken, until %s", until)
	}
}
