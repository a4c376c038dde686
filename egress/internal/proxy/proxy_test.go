package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/egress/internal/egresstest"
)

func TestEachRequestGetsItsAnswerAndOneLogLine(t *testing.T) {
	rules := domains("a.test", "private.test", "mixed.test", "metadata.test", "down.test", "missing.test")
	rules.Services = []v1alpha1.ServiceRule{{Namespace: "ai", Name: "llm", Ports: []v1alpha1.Port{4000}}}
	rules.CIDRs = []v1alpha1.CIDRRule{{CIDR: "10.20.0.0/16"}}
	server := web(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, r.RequestURI, r.Header["Proxy-Authorization"], r.Header["X-Forwarded-For"])
	})
	for _, c := range []struct{ line, answer, logged, dialled string }{
		{"GET http://a.test/x%2Fy?secret;b", "200 a.test/x%2Fy?secret;b[] []", "allow Domain team/box http a.test", "198.51.100.1:80"},
		{"GET http://mixed.test/", "200 mixed.test/", "allow Domain team/box http mixed.test", refusing + ":80 198.51.100.2:80"},
		{"GET http://llm.ai:4000/", "200 llm.ai:4000/", "allow Service team/box http llm.ai", "10.96.0.7:4000"},
		{"GET http://[::ffff:10.20.0.1]/", "200 ", "allow Range team/box http ::ffff:10.20.0.1", "10.20.0.1:80"},
		{"GET http://down.test/", "502 Paddock: down.test is allowed", "allow Domain team/box http down.test", refusing + ":80"},
		{"GET http://missing.test/", "502 Paddock: missing.test is allowed", "allow Domain team/box http missing.test", ""},
		{"GET http://other.test/", "403 Paddock: This sandbox may not reach other.test. Add it to", "deny NameNotAllowed team/box http other.test", ""},
		{"GET http://a.test@other.test/", "403 ", "deny NameNotAllowed team/box http other.test", ""},
		{"CONNECT other.test:443", "403 ", "deny NameNotAllowed team/box connect other.test", ""},
		{"CONNECT a.test:22", "403 ", "deny PortNotAllowed team/box connect a.test", ""},
		{"CONNECT 198.51.100.1:443", "403 ", "deny AddressNotAllowed team/box connect 198.51.100.1", ""},
		{"CONNECT private.test:443", "403 Paddock: private.test resolves to 10.0.0.1", "deny PrivateAddress team/box connect private.test", ""},
		{"GET http://metadata.test/", "403 ", "deny ClosedAddress team/box http metadata.test", ""},
		{"CONNECT a.test", "400 ", "deny BadRequest team/box connect a.test", ""},
		{"CONNECT a.test:65979", "400 ", "deny BadRequest team/box connect a.test", ""},
		{"GET https://a.test/", "400 ", "deny BadRequest team/box http a.test", ""},
		{"GET /", "400 Paddock: This is a proxy", "deny BadRequest team/box http ", ""},
	} {
		r := start(t, rules, server)
		response := r.dial().send(c.line, "Proxy-Authorization: secret")
		if got := fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body)))); !strings.HasPrefix(got, c.answer) {
			t.Errorf("%s: got %q, want %q", c.line, got, c.answer)
		}
		if got := r.Decisions(); !slices.Equal(got, []string{c.logged}) || strings.Contains(r.Logged.All()[0], "secret") {
			t.Errorf("%s: logged %q, want %q", c.line, r.Logged.All(), c.logged)
		}
		if got := strings.Join(r.dialled.All(), " "); got != c.dialled {
			t.Errorf("%s: dialled %q, want %q", c.line, got, c.dialled)
		}
		if slices.Contains(r.Asked.All(), "other.test.") {
			t.Errorf("%s: a denied name was looked up", c.line)
		}
	}
}

func TestEveryRequestOnAConnectionIsChecked(t *testing.T) {
	r := start(t, domains("a.test"), web(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	c := r.dial()
	statuses := []int{c.send("GET http://a.test/").StatusCode, c.send("GET http://a.test/").StatusCode, c.send("GET http://other.test/").StatusCode}
	c = r.dial()
	r.Directory.SetPod(callers.Pod{UID: egresstest.Box.UID})
	if statuses = append(statuses, c.send("GET http://a.test/").StatusCode); !slices.Equal(statuses, []int{204, 204, 403, 403}) {
		t.Errorf("got %v", statuses)
	}
	r.AwaitDecision(t, "deny UnknownCaller / http a.test")
}

func TestTunnelsCarryEarlyBytesAndHalfCloses(t *testing.T) {
	r := start(t, domains("a.test"), echo(t))
	c := r.dial()
	early := strings.Repeat("early", 2000)
	c.say("CONNECT a.test:80 HTTP/1.1\r\n\r\n" + early)
	c.expect("HTTP/1.1 200 Connection established\r\n\r\nhi " + early)
	c.say("late")
	_ = c.CloseWrite()
	c.expect("late bye")
	r.awaitOpen(0)
}

func TestTheTLSServerNameMustBeAllowed(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = quiet
	server.StartTLS()
	defer server.Close()
	for name, want := range map[string]string{"a.test": "<nil>", "B.test": "<nil>", "": "<nil>", "other.test": "remote error: tls: access denied"} {
		r := start(t, domains("a.test", "b.test"), server.Listener.Addr())
		c := r.dial()
		c.send("CONNECT a.test:443")
		if err := tls.Client(c, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake(); fmt.Sprint(err) != want {
			t.Errorf("%q: got %v, want %s", name, err, want)
		} else if err != nil {
			r.AwaitDecision(t, "deny ServerNameNotAllowed team/box connect a.test")
		}
	}
}

func helloFor(name string) []byte {
	near, far := net.Pipe()
	defer far.Close()
	go func() { _ = tls.Client(near, &tls.Config{ServerName: name}).Handshake() }()
	hello := make([]byte, maxHello)
	return hello[:must(far.Read(hello))]
}

// split puts each few bytes of a hello in a record of their own.
func split(hello []byte) (records []byte) {
	for part := range slices.Chunk(hello[5:], 7) {
		records = slices.Concat(records, hello[:3], []byte{0, byte(len(part))}, part)
	}
	return records
}

func TestNoByteOfARefusedHelloGetsOut(t *testing.T) {
	hello, warning := helloFor("other.test"), []byte{21, 3, 3, 0, 2, 1, 90}
	for name, sent := range map[string][]byte{"split": split(hello), "after an alert": slices.Concat(warning, hello), "broken": {22, 3, 1, 0, 4, 1, 0, 0, 0}} {
		c := start(t, domains("a.test"), echo(t)).tunnel("a.test:443")
		c.say(string(sent))
		if got, _ := io.ReadAll(c.replies); !bytes.Equal(got, alertAccessDenied) {
			t.Errorf("%s: got %.40q", name, got)
		}
	}
	c, allowed := start(t, domains("a.test"), echo(t)).tunnel("a.test:443"), string(split(helloFor("a.test")))
	c.say(allowed)
	c.expect(allowed)
}

func TestAChangeClosesOnlyWhatItForbids(t *testing.T) {
	rules := domains("a.test", "b.test", "private.test")
	rules.CIDRs = []v1alpha1.CIDRRule{{CIDR: "10.0.0.0/8"}}
	r := start(t, rules, echo(t))
	kept, removed, private, renamed := r.tunnel("a.test:443"), r.tunnel("b.test:443"), r.tunnel("private.test:443"), r.tunnel("a.test:443")
	hello := string(helloFor("b.test"))
	renamed.say(hello)
	renamed.expect(hello)

	r.Allow(domains("a.test", "private.test"))
	for _, c := range []client{removed, private, renamed} {
		c.expectClosed()
	}
	r.AwaitDecision(t, "deny Revoked team/box connect b.test")
	kept.say("still here")
	kept.expect("still here")

	r.Directory.SetPod(callers.Pod{UID: egresstest.Box.UID})
	kept.expectClosed()
	r.awaitOpen(0)
}

func TestAChangeCutsResponsesAndWebSockets(t *testing.T) {
	arrived := make(chan struct{}, 1)
	r := start(t, domains("a.test"), web(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/socket":
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.Copy(conn, io.MultiReader(strings.NewReader("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"), conn))
		case "/unread":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		default:
			arrived <- struct{}{}
			<-r.Context().Done()
		}
	}))
	socket, silent := r.dial(), r.dial()
	socket.send("GET http://a.test/socket", "Connection: Upgrade", "Upgrade: websocket")
	socket.say("frame")
	socket.expect("frame")
	unread := r.dial().send("GET http://a.test/unread")
	silent.say("GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n")
	<-arrived

	r.Allow(domains())
	r.awaitOpen(0)
	r.AwaitDecision(t, "deny Revoked team/box http a.test")
	if _, err := io.Copy(io.Discard, unread.Body); err == nil {
		t.Error("a cut response looks complete")
	}
	if got, _ := io.ReadAll(silent); len(got) > 0 {
		t.Errorf("a request that had no answer got %q", got)
	}
}

func TestLimits(t *testing.T) {
	r := start(t, domains("a.test"), echo(t))
	first := r.tunnel("a.test:443")
	for range maxConnections - 1 {
		r.dial() // Silent ones count too.
	}
	if response := r.dial().send("CONNECT a.test:443"); response.StatusCode != http.StatusTooManyRequests || response.Header.Get(headerReason) != "TooManyConnections" {
		t.Errorf("one connection too many: %v", response)
	}
	first.Close()
	r.awaitOpen(maxConnections - 1)
	r.tunnel("a.test:443")

	r = start(t, domains("a.test"), echo(t))
	if response := r.dial().send("CONNECT a.test:443", "X: "+strings.Repeat("x", maxHeaderBytes+8<<10)); response.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("long headers: %s", response.Status)
	}
	r.Directory.Sandboxes()[0].Requests.SetBurst(0)
	if response := r.dial().send("CONNECT a.test:443"); response.Header.Get(headerReason) != "RateLimited" {
		t.Errorf("too fast: %v", response)
	}
}

func TestAnIdleTunnelIsClosed(t *testing.T) {
	c := start(t, domains("a.test"), echo(t), func(p *Proxy) { p.IdleTimeout = 100 * time.Millisecond }).dial()
	c.say("CONNECT a.test:443 HTTP/1.1\r\n\r\n")
	c.expectClosed()
}

func FuzzReadHello(f *testing.F) {
	f.Add(helloFor("a.test"))
	f.Add(split(helloFor("a.test")))
	f.Fuzz(func(t *testing.T, sent []byte) {
		from := bufio.NewReaderSize(bytes.NewReader(sent), 16)
		beginsWithTLS(from)
		_, read, _ := readHello(from)
		if rest, _ := io.ReadAll(from); len(read) > maxHello || !bytes.Equal(append(read, rest...), sent) {
			t.Errorf("read %d bytes and left %d of %d", len(read), len(rest), len(sent))
		}
	})
}

func FuzzDestination(f *testing.F) {
	for _, seed := range []string{"CONNECT [::1]:443", "GET http://u:p@a.test:80/x", "CONNECT /x", "OPTIONS *"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\r\nHost: other.test\r\n\r\n")))
		if err != nil {
			return
		}
		if host, port, denial := destination(r); denial == nil && (port == 0 || host == "" || r.Host != r.URL.Host) {
			t.Errorf("%q is checked as %s port %d, and sent with Host %s", line, host, port, r.Host)
		}
	})
}

func TestHeaderFieldsAreLimitedBothWays(t *testing.T) {
	r := start(t, domains("a.test"), web(t, func(w http.ResponseWriter, _ *http.Request) { w.Header()["A"] = make([]string, 201) }))
	if response := r.dial().send("GET http://a.test/"); response.StatusCode != http.StatusBadGateway {
		t.Errorf("a response with too many: %s", response.Status)
	}
	c := r.dial()
	c.say("GET http://a.test/ HTTP/1.1\r\n" + strings.Repeat("a:\n", 300))
	_ = c.SetDeadline(time.Now().Add(headerTimeout / 2))
	c.expect("HTTP/1.1 400")
}
