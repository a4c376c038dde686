package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/authority"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const bearer = "Authorization: Bearer " + placeholder

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestAPlaceholderBecomesItsValueAtItsHostAlone(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, http2 bool) {
		r := startTLS(t, withSecret(), hello)
		client := r.client(http2)
		for sent, want := range map[string]string{
			bearer: "Bearer " + value, "X-Api-Key: " + placeholder: "X-Api-Key:[" + value,
			"Authorization: " + basic("git:"+placeholder): basic("git:" + value), "Authorization: " + basic(placeholder+":"): basic(value + ":"),
		} {
			if expectIn(t, sent, r.ask(client, "GET https://A.test/", sent), "200  hello"); r.deliveries(want) != 1 {
				t.Errorf("%s: the server got %q", sent, r.received.All())
			}
		}
		if expectIn(t, "a tunnel", r.ask(client, "GET https://b.test/", bearer), "200"); r.deliveries(placeholder) != 1 {
			t.Errorf("the other host got %q", r.received.All())
		}
		log := strings.Join(r.Logged.All(), "")
		if strings.Count(log, `"secret":"key"`) != 1 || strings.Contains(log, value) {
			t.Errorf("the log is %s", log)
		}
	})
}

func TestNoTrickGetsAValueSent(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, http2 bool) {
		rules := withSecret()
		rules.Domains[0].Ports = []v1alpha1.Port{80, 443, 8443}
		rules.Domains[0].Secrets = []v1alpha1.SecretRule{{Name: "key"}, {Name: "missing"}}
		// The policy's author lists a host that the Secret does not.
		rules.Domains = append(rules.Domains, v1alpha1.DomainRule{Name: "other.test", Ports: []v1alpha1.Port{443}, Secrets: rules.Domains[0].Secrets})
		rules.OnRequest.Domains = []v1alpha1.DomainRule{{Name: "a.test", Ports: []v1alpha1.Port{443}, Secrets: []v1alpha1.SecretRule{{Name: "neighbours"}}}}
		r := startTLS(t, rules, func(w http.ResponseWriter, req *http.Request) {
			if to := req.URL.Query().Get("to"); to != "" {
				http.Redirect(w, req, to, http.StatusTemporaryRedirect)
			}
		})
		r.store("neighbours", value, "a.test")
		for _, c := range []struct{ line, header, host, want string }{
			{"GET https://a.test/", bearer, "b.test", "403 HostMismatch"},
			{"GET https://a.test/", bearer, "a.test:8443", "403 HostMismatch"},
			{"GET https://b.test/", bearer, "a.test", "200"},
			{"GET http://a.test/", bearer, "", "never sent over plain HTTP"},
			{"GET https://other.test/", bearer, "", "does not name other.test"},
			{"GET https://a.test:8443/", bearer, "", "does not name a.test:8443"},
			{"GET https://a.test/", "Authorization: Bearer paddock_secret_neighbours", "", "does not have the secret neighbours"},
			{"GET https://a.test/", "Authorization: Bearer paddock_secret_missing", "", "403 SecretUnavailable"},
			{"GET https://a.test/", "User-Agent: " + placeholder, "", "and not in User-Agent"},
			{"GET https://a.test/", `Authorization: Digest realm="` + placeholder + `"`, "", "among other text"},
			{"TRACE https://a.test/", bearer, "", "400 BadRequest"},
			{"GET https://a.test/?k=" + placeholder, "A: b", "", "200"},
		} {
			client, headers := r.client(http2), []string{c.header}
			if c.host != "" {
				headers = append(headers, "Host: "+c.host)
			}
			expectIn(t, fmt.Sprint(c), r.ask(client, c.line, headers...), c.want)
			client.CloseIdleConnections()
			r.awaitOpen(0)
		}
		if r.deliveries(value) != 0 {
			t.Fatalf("the server got %q", r.received.All())
		}
		// Go keeps this header across a redirect. Only the first request may have the value.
		r.ask(r.client(http2), "GET https://a.test/?to=https://b.test/landed", "X-Api-Key: "+placeholder)
		if r.deliveries(value) != 1 || r.deliveries("GET b.test/landed") != 1 {
			t.Errorf("the server got %q", r.received.All())
		}
	})
}

func TestTheTunnelAndItsHandshakeMustAgree(t *testing.T) {
	r := startTLS(t, withSecret(), hello)
	for _, c := range []struct {
		target, serverName string
		works              bool
	}{{"a.test", "a.test", true}, {"b.test", "b.test", true}, {"a.test", "b.test", false}, {"b.test", "a.test", false}, {"a.test", "198.51.100.1", false}} {
		conn := r.dial()
		conn.send("CONNECT " + c.target + ":443")
		err := tls.Client(conn, &tls.Config{ServerName: c.serverName, InsecureSkipVerify: true}).Handshake()
		if conn.Close(); (err == nil) != c.works {
			t.Errorf("%+v: %v", c, err)
		}
		r.awaitOpen(0)
	}
	// Plain HTTP in a tunnel to port 443 is still plain.
	conn := r.dial()
	conn.send("CONNECT a.test:443")
	conn.say("GET / HTTP/1.1\r\nHost: a.test\r\n" + bearer + "\r\n\r\n")
	conn.expect("HTTP/1.1 403")
}

func TestAServerThatCannotBeVerifiedGetsNothing(t *testing.T) {
	r := startTLS(t, withSecret(), hello, func(p *Proxy) { p.Roots = x509.NewCertPool() })
	if expectIn(t, "the answer", r.ask(r.client(false), "GET https://a.test/", bearer), "502 Unreachable", "caConfigMap"); len(r.received.All()) > 0 {
		t.Errorf("the server got %q", r.received.All())
	}
}

func TestPathRulesBindAHostWhateverElseOpensIt(t *testing.T) {
	rules := withSecret()
	rules.PublicInternet = true
	rules.Domains[0].Paths = []v1alpha1.PathRule{{Name: "read-repo", Methods: []string{"GET"}, Path: "/org/repo"}}
	rules.Domains = append(rules.Domains, v1alpha1.DomainRule{Name: "a.test", Ports: []v1alpha1.Port{443}, Paths: []v1alpha1.PathRule{{Name: "docs", Path: "/docs"}}})
	r := startTLS(t, rules, hello)
	client := r.client(false)
	for _, line := range []string{"GET https://a.test/org/repo/x?a=../b", "HEAD https://a.test/org/repo"} {
		expectIn(t, line, r.ask(client, line, bearer), "200")
	}
	for _, line := range []string{
		"POST https://a.test/org/repo", "GET https://a.test/org/repo2", "GET https://a.test/org/repo/../x", "GET https://a.test/org/repo/%2e%2e/x",
		"GET https://a.test/org/repo?_method=DELETE", "POST http://a.test/org/repo",
	} {
		expectIn(t, line, r.ask(client, line), "403 PathNotAllowed", "read-repo")
	}
	expectIn(t, "an override", r.ask(client, "GET https://a.test/org/repo", "X_HTTP_Method_Override: DELETE"), "403 PathNotAllowed")
	expectIn(t, "the other entry", r.ask(client, "POST https://a.test/docs"), "200")
	expectIn(t, "the secret on the other entry's path", r.ask(client, "GET https://a.test/docs", bearer), "403 SecretNotAllowed")
	if r.ask(client, "GET https://a.test/docs", "Connection: Upgrade", "Upgrade: h2c"); r.deliveries("h2c") != 0 || len(r.received.All()) != 4 {
		t.Errorf("the server got %q", r.received.All())
	}
}

func TestAnOwnerCanHaveAnOfferedSecretSentWithNoPlaceholder(t *testing.T) {
	r := startTLS(t, v1alpha1.Egress{OnRequest: v1alpha1.EgressOffer{Domains: withSecret().Domains}}, hello)
	expectIn(t, "before asking", r.ask(r.client(false), "GET https://a.test/"), "Forbidden")
	r.Ask(must(egresswire.Request{
		Deny: []string{"*"}, Headers: []egresswire.SecretHeader{{Host: "a.test", Name: "authorization", Scheme: "Bearer", Secret: "key"}},
	}.Canonical()))
	if expectIn(t, "after", r.ask(r.client(false), "GET https://a.test/", "Authorization: mine"), "200"); r.deliveries("[Bearer "+value+"]") != 1 {
		t.Errorf("the server got %q", r.received.All())
	}
}

func TestChangesReachOpenConnections(t *testing.T) {
	endless := func(w http.ResponseWriter, req *http.Request) {
		if hello(w, req); req.URL.Path == "/stream" {
			_, _ = io.WriteString(w, "\n")
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
		}
	}
	for name, change := range map[string]func(*tlsRig){
		"the Secret is deleted":     func(r *tlsRig) { r.stored.Delete("key") },
		"the policy withdraws it":   func(r *tlsRig) { r.Allow(domains("a.test")) },
		"the Secret drops the host": func(r *tlsRig) { r.store("key", value, "b.test") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startTLS(t, withSecret(), endless)
			client := r.client(true)
			r.store("key", "the-first-value", "a.test")
			request := must(http.NewRequest(http.MethodGet, "https://a.test/stream", nil))
			request.Header.Set("X-Api-Key", placeholder)
			stream := must(client.Do(request))
			defer stream.Body.Close()
			r.store("key", value, "a.test")
			testenv.Eventually(t, func() error {
				if r.ask(client, "GET https://a.test/", bearer); r.deliveries(value) == 0 {
					return fmt.Errorf("the new value has not come")
				}
				return nil
			})
			change(r)
			if text, err := io.ReadAll(stream.Body); string(text) != "hello\n" || err == nil || strings.Contains(err.Error(), "Timeout") {
				t.Errorf("the stream gave %q, %v", text, err)
			}
			expectIn(t, "the next request", r.ask(client, "GET https://a.test/", bearer), "403 Secret")
		})
	}
}

func TestATunnelEndsWhenItsHostGetsPathRules(t *testing.T) {
	r := start(t, domains("a.test"), echo(t))
	conn, rules := r.tunnel("a.test:443"), domains("a.test")
	rules.Domains[0].Paths = []v1alpha1.PathRule{{Name: "read", Path: "/"}}
	r.Allow(rules)
	conn.expectClosed()
}

func TestAHostGetsATokenThatTheSandboxNeverSees(t *testing.T) {
	rules, tokens := domains("a.test"), make(chan []string, 1)
	rules.Domains[0].Identity = true
	r := startTLS(t, rules, func(w http.ResponseWriter, req *http.Request) {
		tokens <- req.Header[api.HeaderIdentity]
		fmt.Fprint(w, req.Header)
	})
	answer, got := r.ask(r.client(true), "GET https://a.test/", api.HeaderIdentity+": forged"), <-tokens
	if len(got) != 1 || strings.Contains(answer, got[0]) {
		t.Fatalf("the server got %q, and the sandbox %q", got, answer)
	}
	var standard jwt.Claims
	var identity authority.Identity
	if err := must(jwt.ParseSigned(got[0], []jose.SignatureAlgorithm{jose.ES256})).Claims(r.authority.Keys, &standard, &identity); err != nil {
		t.Fatal(err)
	}
	err := standard.Validate(jwt.Expected{Issuer: "paddock-egress", Subject: "team/box", AnyAudience: jwt.Audience{"https://a.test"}})
	if want := (authority.Identity{Namespace: "team", Sandbox: "box", UID: "box-uid", Creator: "ada"}); err != nil || identity != want {
		t.Errorf("the token says %+v: %v", identity, err)
	}
}
