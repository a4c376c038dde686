package forward

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func ok(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

func TestPathAndQueryArriveByteForByte(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) { say(w, req.RequestURI) })
	for target, want := range map[string]string{
		"/list/%2E": "", "/download/a%2Fb%20c?x=1&x=2": "", "/a/../b//c/.": "", "/a%2fb/{é}|": "",
		"/a?": "", "/?b=2;a=1&%zz": "", "//a%2Fb": "", "/%25%32%45": "",
		"//a%2Fb{": "//a%2Fb%7B", // The one case that net/http cannot write as it came.
	} {
		if want == "" {
			want = target
		}
		conn, _ := r.router.Dial()
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: router\r\nX-Sandbox-ID: box\r\n\r\n", target)
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		r.expect(resp, want)
	}
}

func TestTheSandboxSeesNoCredentialOrRoutingHeader(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		want := http.Header{
			"User-Agent": {"test"}, "X-Request-Id": {"7"}, "X-Forwarded-Host": {"router"}, "X-Forwarded-Proto": {"http"},
			"X-Paddock-Caller": {"ada"}, "X-Paddock-Caller-Via": {"token"},
		}
		if diff := cmp.Diff(want, req.Header); diff != "" {
			t.Error(diff)
		}
		say(w, req.Host)
	})
	r.pod.Store(&Pod{UID: "u", IP: netip.MustParseAddr("2001:db8::1")})
	r.expect(r.send(http.MethodGet, nil, "User-Agent", "test", "X-Request-ID", "7",
		"Authorization", "Bearer secret", "Proxy-Authorization", "secret", "X-Forwarded-For", "192.0.2.9",
		routerwire.HeaderNamespace, "n", routerwire.HeaderPort, "81", routerwire.HeaderUID, "u",
		routerwire.HeaderPodIP, "192.0.2.9", routerwire.HeaderTimeout, "600"), "[2001:db8::1]:81")
	if got := r.dialled.Load(); got != "[2001:db8::1]:81" {
		t.Errorf("dialled %v", got)
	}
}

func TestASandboxCannotSpeakAsTheRouter(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(routerwire.HeaderError, string(routerwire.CodeUnreachable))
		w.Header()["Content-Type"] = nil
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, "<html>mine")
	})
	resp := r.send(http.MethodGet, nil)
	r.expect(resp, "<html>mine")
	if got := resp.Header.Get("Content-Type"); got != "" {
		t.Errorf("the router made up Content-Type %s", got)
	}
}

func TestARequestThatReachedTheSandboxIsNeverSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		method, body string
		headers      []string
	}{
		"POST":           {http.MethodPost, "{}", nil},
		"GET":            {http.MethodGet, "", nil},
		"idempotent key": {http.MethodPost, "", []string{"Idempotency-Key", "1"}},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
				if requests.Add(1) == 2 {
					panic(http.ErrAbortHandler)
				}
				ok(w, req)
			})
			r.expect(r.send(http.MethodGet, nil), "ok") // net/http replays only on a reused connection.
			r.expect(r.send(c.method, strings.NewReader(c.body), c.headers...), "ConnectionLost")
			if got := requests.Load(); got != 2 {
				t.Errorf("the sandbox saw %d requests, want 2", got)
			}
		})
	}
}
