package router

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
)

func TestPathRoutingAndHealth(t *testing.T) {
	n := newTenant(t, api.LabelRouterPortForward)
	n.running("box", claimedBy("claim"))
	r := startReplica(t, "--path-prefix=/s/")
	port := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	box := fmt.Sprintf("%s/s/%s/box/%s", r.traffic, n.name, port)
	for url, want := range map[string]string{
		box + "/a%2Fb/../%2E?x=1&x=2": "/a%2Fb/../%2E?x=1&x=2",
		box + "/healthz":              "/healthz",
		r.traffic + "/healthz":        `{"status":"ok"}`,
		r.health + "/healthz":         `{"status":"ok"}`,
	} {
		if status, got := get("http://" + url); status != http.StatusOK || got != want {
			t.Errorf("%s: got %d %q, want %q", url, status, got, want)
		}
	}
	if status, got := get("http://" + r.traffic + "/metrics"); status != http.StatusBadRequest || !strings.HasPrefix(got, `{"detail":"`) {
		t.Errorf("/metrics on the traffic port: got %d %q", status, got)
	}

	req := call{in: n, name: "box"}.request(r.traffic, port, nil)
	req.Method, req.URL.Path = http.MethodGet, "/healthz"
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	if got, _ := io.ReadAll(resp.Body); string(got) != "/healthz" {
		t.Errorf("the sandbox's /healthz: got %q", got)
	}
}

func TestTheManualsExample(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	n := newTenant(t)
	n.running("box", claimedBy("claim"))
	r := startReplica(t)
	example := exec.Command("sh", "-c", regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(manual(t))[1])
	example.Env = append(example.Environ(), "no_proxy=*", "ROUTER=http://"+r.traffic,
		"TOKEN="+n.account("claimer", claimRule).token, "NAMESPACE="+n.name, "SANDBOX=box", "PORT="+r.port)
	if got, err := example.Output(); err != nil || string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"--path-prefix=s": "--path-prefix", "--path-prefix=/": "--path-prefix", "--path-prefix=/a/../b": "--path-prefix",
		"--drain-delay=-1s": "--drain-delay", "--max-timeout=0": "--max-timeout", "serve": `"serve"`,
		"--trusted-gateway=edge": "namespace/service-account", "--trusted-gateway=a/b:c": "namespace/service-account",
		"--max-requests=0": "--max-requests", "--namespace=": "--namespace",
	} {
		if _, err := parseFlags([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}

func TestOpenRequestsAreCapped(t *testing.T) {
	n := newTenant(t, api.LabelRouterPortForward)
	n.running("busy", claimedBy("claim"))
	n.sandbox("alias", claimedBy("claim"), aliasOf("busy"))
	n.running("other", claimedBy("other"))
	r := startReplica(t, "--max-requests=2", "--max-requests-per-sandbox=1")
	streams := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	hold := func(name string) io.Closer {
		resp, err := http.DefaultClient.Do(call{in: n, name: name}.request(r.traffic, streams, nil))
		check(t, err)
		return resp.Body
	}
	n.running("third", claimedBy("third"))
	first := hold("busy")
	defer first.Close()
	r.expect(call{in: n, name: "alias"}, "429 TooManyRequests: this sandbox")
	defer hold("other").Close()
	r.expect(call{in: n, name: "third"}, "429 TooManyRequests: this router")
	check(t, first.Close())
	r.await(call{in: n, name: "busy"}, "hello")
}
