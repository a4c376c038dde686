package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/egress/internal/egresstest"
)

func TestTheOperatorsProxyLeadsToTheInternetAndNowhereElse(t *testing.T) {
	var asked egresstest.Lines
	var dial func(context.Context, netip.AddrPort) (net.Conn, error)
	corporate := web(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization"))
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, "from the proxy")
			return
		}
		from, _, _ := http.NewResponseController(w).Hijack()
		defer from.Close()
		fmt.Fprint(from, "HTTP/1.1 200 OK\r\n\r\n")
		to := must(dial(r.Context(), netip.AddrPort{}))
		go func() { _, _ = io.Copy(to, from); to.Close() }()
		_, _ = io.Copy(from, to)
	})
	rules := withSecret()
	rules.Domains, rules.PublicInternet = append(rules.Domains, domains("unresolved.test").Domains...), true
	r := startTLS(t, rules, hello, func(p *Proxy) {
		dial, p.Via = p.Dial, &url.URL{Scheme: "http", Host: corporate.String(), User: url.UserPassword("ops", "p@ss")}
	})
	for line, want := range map[string]string{
		"GET https://a.test/": "200  hello", "GET https://unresolved.test/": "200  hello", "GET http://b.test/x": "from the proxy",
		"GET http://private.test/": "403 PrivateAddress", "GET http://intranet.test/": "502 Unreachable",
	} {
		expectIn(t, line, r.ask(r.client(false), line), want)
	}
	login := " " + basic("ops:p@ss")
	want := []string{"CONNECT a.test:443" + login, "CONNECT unresolved.test:443" + login, "GET http://b.test/x" + login}
	if got := slices.Sorted(slices.Values(asked.All())); !slices.Equal(got, want) {
		t.Errorf("the proxy was asked %q", got)
	}
}
