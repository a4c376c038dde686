package router

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// egressPod runs a stand-in for an egress replica at a loopback address.
func egressPod(t *testing.T, name, ip string, handler http.HandlerFunc) {
	listen(t, fmt.Sprint(ip, ":", egresswire.TallyPort), handler)
	pod := tenant{t, keySecret().Namespace}.pod(name, ip, func(p *corev1.Pod) { p.Labels = map[string]string{api.LabelComponent: "egress"} })
	t.Cleanup(func() { check(t, cluster.Client.Delete(ctx, pod, client.GracePeriodSeconds(0))) })
}

// own asks the router itself, and returns the body, or "status code: detail" for a refusal.
func (r *replica) own(method, path string, c call) string {
	req := c.request(r.traffic, "", nil)
	req.Method = method
	req.URL.Path, req.URL.RawQuery, _ = strings.Cut(path, "?")
	resp, err := http.DefaultClient.Do(req)
	check(r.t, err)
	defer resp.Body.Close()
	if refusal := routerwire.ReadError(resp); refusal != nil {
		return fmt.Sprintf("%d %s: %s", resp.StatusCode, refusal.Code, refusal.Detail)
	}
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func (r *replica) hostsOf(c call) (hosts routerwire.Hosts) {
	if answer := r.own(http.MethodGet, routerwire.HostsPath, c); json.Unmarshal([]byte(answer), &hosts) != nil {
		r.t.Fatal(answer)
	}
	return hosts
}

func TestWhoMayListHosts(t *testing.T) {
	n := newTenant(t)
	box, bare, asleep := n.running("box", claimedBy("claim")), n.running("bare"), n.asleep("asleep", claimedBy("sleeper"))
	n.sandbox("alias", claimedBy("claim"), aliasOf("box"))
	quarantined, suspended := n.sandbox("quarantined"), n.sandbox("suspended")
	n.report(quarantined, api.PhaseQuarantined)
	n.report(suspended, api.PhaseSuspended)
	egressPod(t, "egress", "127.0.3.1", func(w http.ResponseWriter, r *http.Request) {
		asked := egresswire.Decision{Host: r.FormValue(egresswire.TallyParamNamespace) + "/" + r.FormValue(egresswire.TallyParamUID)}
		_ = json.NewEncoder(w).Encode(egresswire.Tally{Entries: []egresswire.TallyEntry{{Decision: asked, Other: 1}}})
	})
	r := startReplica(t)
	claimer, all := n.account("claimer", claimRule).token, n.account("all", proxyRule()).token
	mint := func(more string) string {
		var minted routerwire.Token
		answer := r.own(http.MethodPost, routerwire.TokenPath+"?sandbox=box&namespace="+n.name+more, call{token: all})
		check(t, json.Unmarshal([]byte(answer), &minted))
		return minted.Token
	}
	listed := func(s *agents.Sandbox) string { return `{"visits":[{"host":"` + n.name + "/" + string(s.UID) }
	const notFound = "502 NotFound"
	for what, c := range map[string]struct{ name, token, header, want string }{
		"the client role":       {"box", claimer, "", listed(box)},
		"an alias":              {"alias", claimer, "", listed(box)},
		"asleep":                {"asleep", claimer, "", listed(asleep)},
		"suspended":             {"suspended", all, "", listed(suspended)},
		"quarantined":           {"quarantined", all, "", listed(quarantined)},
		"bare":                  {"bare", all, "", listed(bare)},
		"a scoped token":        {"box", mint(""), "", listed(box)},
		"no token":              {"box", "", "", unauthenticated},
		"another namespace":     {"box", newTenant(t).account("neighbour", claimRule, proxyRule()).token, "", forbidden},
		"bare, for claims only": {"bare", claimer, "", forbidden},
		"quarantined and bare":  {"quarantined", claimer, "", forbidden},
		"another's token":       {"bare", mint(""), "", forbidden},
		"a token for a port":    {"box", mint("&port=3000"), "", forbidden},
		"another UID":           {"quarantined", all, routerwire.HeaderUID, notFound},
		"another claim":         {"box", claimer, routerwire.HeaderClaimUID, notFound},
	} {
		asked := call{in: n, name: c.name, token: c.token}
		if c.header != "" {
			asked.headers = map[string]string{c.header: "another"}
		}
		if got := r.own(http.MethodGet, routerwire.HostsPath, asked); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", what, got, c.want)
		}
	}
	ownServer := call{in: n, name: "box", token: all, headers: map[string]string{routerwire.HeaderPort: r.port}}
	if got := r.own(http.MethodGet, routerwire.HostsPath, ownServer); got != "hello" {
		t.Errorf("the same path on a user's port: %s", got)
	}
	if patches := r.patches.Load(); patches != 0 {
		t.Errorf("listing hosts caused %d patches, which wake a sandbox or keep it awake", patches)
	}
}

func TestHostsAreMergedAndGapsAreNamed(t *testing.T) {
	n := newTenant(t)
	n.running("box", func(s *agents.Sandbox) {
		s.Spec.PodTemplate.Spec.DNSConfig = &corev1.PodDNSConfig{Searches: []string{"Extra.test."}}
	})
	asked := call{in: n, name: "box", token: n.account("all", proxyRule()).token}
	expectGaps := func(got routerwire.Hosts, want ...string) {
		t.Helper()
		if !slices.EqualFunc(got.Missing, want, strings.Contains) {
			t.Errorf("got the gaps %q, want %q", got.Missing, want)
		}
	}
	expectGaps(startReplica(t).hostsOf(asked), "no egress pod runs")
	expectGaps(startReplica(t, "--network-mode=cilium").hostsOf(asked), "Hubble")

	early := time.Now().Add(-time.Hour).UTC().Truncate(time.Second)
	late := early.Add(2 * time.Hour)
	answering := func(at time.Time, a, aaaa int) http.HandlerFunc {
		tally := egresswire.Tally{Started: at, ClusterDomain: "corp.internal"}
		for _, host := range []string{"evil.test", "evil.test.svc.corp.internal", "evil.test.extra.test"} {
			entry := egresswire.TallyEntry{Decision: egresswire.Decision{Host: host}, A: a, AAAA: aaaa, First: at, Last: at}
			tally.Entries = append(tally.Entries, entry)
		}
		return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(tally) }
	}
	egressPod(t, "old", "127.0.3.1", answering(early, 2, 1))
	expectGaps(startReplica(t).hostsOf(asked))

	egressPod(t, "new", "127.0.3.2", answering(late, 1, 2))
	egressPod(t, "silent", "127.0.3.3", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	got := startReplica(t).hostsOf(asked)
	expectGaps(got, "pod silent did not answer", "hosts from before "+late.Format(time.RFC3339))
	if want := []routerwire.Visit{{Host: "evil.test", Count: 3, First: early, Last: late}}; !slices.Equal(got.Visits, want) {
		t.Errorf("got %+v, want %+v", got.Visits, want)
	}
}
