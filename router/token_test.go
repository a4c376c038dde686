package router

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// mint returns a token, or the router's "status code: detail".
func (r *replica) mint(c call, query string) string {
	req, _ := http.NewRequest(http.MethodPost, fmt.Sprintf("http://%s/v1/tokens?namespace=%s&sandbox=%s%s", r.traffic, c.in.name, c.name, query), nil)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(c.from)}}
	resp, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	if refusal := routerwire.ReadError(resp); refusal != nil {
		return fmt.Sprintf("%d %s: %s", resp.StatusCode, refusal.Code, refusal.Detail)
	}
	var minted routerwire.Token
	if err := json.NewDecoder(resp.Body).Decode(&minted); err != nil {
		return err.Error()
	}
	return minted.Token
}

// scoped is c with a scoped token in place of its own.
func (r *replica) scoped(c call, query string) call {
	r.t.Helper()
	if c.token = r.mint(c, query); !strings.HasPrefix(c.token, routerwire.TokenPrefix) {
		r.t.Fatal(c.token)
	}
	return c
}

func TestAScopedTokenReachesOneSandbox(t *testing.T) {
	n, neighbour := newTenant(t), newTenant(t)
	a := n.running("a")
	n.running("b")
	neighbour.running("a")
	r, other := startReplica(t), startReplica(t)
	minter := call{in: n, name: "a", token: n.account("all", proxyRule()).token}
	c := r.scoped(minter, "")
	r.expect(c, "hello")
	other.expect(c, "hello")
	r.expect(call{in: n, name: "b", token: c.token}, forbidden)
	r.expect(call{in: n, name: "missing", token: c.token}, forbidden)
	r.expect(call{in: neighbour, name: "a", token: c.token}, forbidden)

	check(t, cluster.Client.Delete(ctx, a))
	n.pod("second", "127.0.0.1", of(n.sandbox("a")))
	r.expect(r.scoped(minter, ""), "hello")
	r.await(c, forbidden)
	r.await(r.scoped(minter, "&seconds=1"), unauthenticated+": this scoped token expired")
}

func TestATokenForAnAliasIsBoundToItsSandbox(t *testing.T) {
	n := newTenant(t)
	n.running("warm", claimedBy("claim"))
	n.sandbox("alias", claimedBy("claim"), aliasOf("warm"))
	r := startReplica(t)
	c := r.scoped(call{in: n, name: "alias", token: n.account("claimer", claimRule).token}, "")
	r.expect(c, "hello")
	r.expect(call{in: n, name: "warm", token: c.token}, "hello")
}

func TestWhoMayMint(t *testing.T) {
	n := newTenant(t, api.LabelRouterPortForward)
	pods := newTenant(t, api.LabelRouterPodIdentity, api.LabelRouterTrustedGateway)
	n.running("claimed", claimedBy("claim"))
	n.running("bare")
	n.running("spare", spare)
	n.sandbox("asleep", func(s *agents.Sandbox) { s.Spec.Replicas = new(int32(0)) })
	pods.running("claimed", claimedBy("claim"))
	pods.account("agent", claimRule)
	pods.pod("agent", "127.0.2.1", func(p *corev1.Pod) { p.Spec.ServiceAccountName = "agent" })
	pods.pod("gateway", "127.0.2.2")
	r := startReplica(t, "--trusted-gateway="+pods.name+"/default")
	claimer, all := n.account("claimer", claimRule).token, n.account("all", proxyRule()).token
	const cannot = forbidden + ": a caller admitted by "
	for _, c := range []struct {
		call        call
		query, want string
	}{
		{call{in: n, name: "claimed", token: claimer}, "&seconds=43200", routerwire.TokenPrefix},
		{call{in: n, name: "asleep", token: all}, "", routerwire.TokenPrefix},
		{call{in: n, name: "bare", token: claimer}, "", forbidden},
		{call{in: n, name: "claimed", token: n.account("idle").token}, "", forbidden},
		{call{in: n, name: "claimed", token: "nonsense"}, "", unauthenticated},
		{call{in: n, name: "spare", token: all}, "", "403 Unclaimed"},
		{call{in: n, name: "missing", token: all}, "", "502 NotFound"},
		{r.scoped(call{in: n, name: "bare", token: all}, ""), "", cannot + "scoped-token"},
		{call{in: n, name: "claimed"}, "", cannot + "port-forward"},
		{call{in: pods, name: "claimed", from: "127.0.2.1"}, "", cannot + "pod"},
		{call{in: pods, name: "claimed", from: "127.0.2.2"}, "", cannot + "gateway"},
		{call{in: n, name: "bare", token: all}, "&seconds=43201", "400 BadRequest"},
		{call{in: n, name: "bare", token: all}, "&seconds=0", "400 BadRequest"},
		{call{in: n, name: "Bare", token: all}, "", "400 BadRequest"},
	} {
		if got := r.mint(c.call, c.query); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s%s: got %q, want %q", c.call.name, c.query, got, c.want)
		}
	}
}

func TestReplicasRotateToOneKey(t *testing.T) {
	n := newTenant(t)
	n.running("box")
	minter := call{in: n, name: "box", token: n.account("all", proxyRule()).token}
	replicas := []*replica{startReplica(t), startReplica(t), startReplica(t)}
	id := func(age time.Duration) string { return fmt.Sprint(time.Now().Add(-age).Unix(), "-OLD") }
	retired, dead, value := id(25*time.Hour), id(37*time.Hour), []byte((rand.Text() + rand.Text())[:32])
	secret := keySecret()
	secret.Data = map[string][]byte{retired: value, dead: value}
	check(t, cluster.Client.Update(ctx, secret))

	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() {
			replicas[(i+1)%3].expect(call{in: n, name: "box", token: replicas[i%3].mint(minter, "")}, "hello")
		})
	}
	group.Wait()
	rotated := keySecret()
	check(t, cluster.Client.Get(ctx, client.ObjectKeyFromObject(secret), rotated))
	if len(rotated.Data) != 2 || rotated.Data[retired] == nil || rotated.Data[dead] != nil {
		t.Errorf("%d keys, want the retired one and one new", len(rotated.Data))
	}
}

func TestTheManualsRevocation(t *testing.T) {
	n := newTenant(t)
	n.running("box")
	r := startReplica(t)
	minter := call{in: n, name: "box", token: n.account("all", proxyRule()).token}
	c := r.scoped(minter, "")
	r.expect(c, "hello")
	patch := regexp.MustCompile(`patch secret paddock-router-keys --type=merge -p '(.+)'`).FindStringSubmatch(manual(t))[1]
	check(t, cluster.Client.Patch(ctx, keySecret(), client.RawPatch(types.MergePatchType, []byte(patch))))
	r.await(c, unauthenticated)
	c = r.scoped(minter, "")
	r.expect(c, "hello")

	check(t, cluster.Client.Delete(ctx, keySecret()))
	defer func() { check(t, cluster.Client.Create(ctx, keySecret())) }()
	r.await(c, unauthenticated)
	r.expect(minter, "hello")
	if got := r.mint(minter, ""); !strings.Contains(got, "kubectl create secret generic paddock-router-keys") {
		t.Errorf("without the Secret: got %q", got)
	}
}

func TestTheManualsTokenRequest(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	n := newTenant(t)
	n.running("box")
	r := startReplica(t)
	example := exec.Command("sh", "-c", regexp.MustCompile("(?s)```sh\n(curl[^`]*/v1/tokens.*?)```").FindStringSubmatch(manual(t))[1])
	example.Env = append(example.Environ(), "no_proxy=*", "ROUTER=http://"+r.traffic,
		"TOKEN="+n.account("all", proxyRule()).token, "NAMESPACE="+n.name, "SANDBOX=box")
	out, err := example.Output()
	check(t, err)
	var minted routerwire.Token
	check(t, json.Unmarshal(out, &minted))
	r.expect(call{in: n, name: "box", token: minted.Token}, "hello")
	if left := time.Until(minted.Expires); left > time.Hour || left < 50*time.Minute {
		t.Errorf("it expires in %s", left)
	}
}
