package preview

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const id = "0123456789abcdef0123456789abcdef"

var site = Site{"previews.test", id, 3000}

func TestDomains(t *testing.T) {
	for text, want := range map[string]string{
		"previews.test":                    "https://3000-" + id + ".previews.test",
		"previews.test:443":                "https://3000-" + id + ".previews.test",
		"previews.test:8443":               "https://3000-" + id + ".previews.test:8443",
		"localhost:8080":                   "http://3000-" + id + ".localhost:8080",
		"previews.localhost:80":            "http://3000-" + id + ".previews.localhost",
		"notlocalhost":                     "https://3000-" + id + ".notlocalhost",
		"*.previews.test":                  "",
		"https://previews.test":            "",
		"Previews.test":                    "",
		"previews.test:":                   "",
		"previews.test:0443":               "",
		"previews.test:65536":              "",
		"127.0.0.1":                        "",
		strings.Repeat("a.", 110) + "test": "",
	} {
		got := ""
		if domain, err := ParseDomain(text); err == nil {
			got = Site{domain, id, 3000}.Origin()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzHosts(f *testing.F) {
	for _, subdomain := range []string{"3000-" + id, "03000-" + id, "65536-" + id, "0-" + id, "x.3000-" + id, "3000-" + id + "\n", "api", ""} {
		f.Add(subdomain, ":8443")
	}
	f.Fuzz(func(t *testing.T, subdomain, port string) {
		if strings.Contains(subdomain, ":") {
			return
		}
		for _, host := range []string{subdomain + ".previews.test", subdomain + ".PREVIEWS.Test.", subdomain + ".previews.test:" + port} {
			got, under := site.Domain.Subdomain(host)
			if !under {
				t.Fatalf("%q would reach the router's own API", host)
			}
			if parsed, ok := site.Domain.Site(got); ok && (parsed.Port == 0 || parsed.Host() != strings.ToLower(subdomain)+".previews.test") {
				t.Fatalf("%q is a second name for %q", host, parsed.Host())
			}
		}
		if _, under := site.Domain.Subdomain(subdomain + "xpreviews.test"); under {
			t.Fatal("another domain passed for this one")
		}
	})
}

func FuzzLinks(f *testing.F) {
	f.Add("a.b.c", "token=x&token=y")
	f.Add("a&b=c#d %", "token=paddock-scoped.%zz")
	f.Fuzz(func(t *testing.T, token, query string) {
		token = routerwire.TokenPrefix + token
		r := httptest.NewRequest(http.MethodGet, site.Link(token), nil)
		if got, err := LinkToken(r); got != token || err != nil || !IsReserved(r) || r.Host != site.Host() {
			t.Fatalf("got %q and %v from %s", got, err, r.URL)
		}
		r.URL.RawQuery = query
		if got, err := LinkToken(r); (err == nil) != strings.HasPrefix(got, routerwire.TokenPrefix) {
			t.Fatalf("got %q and %v", got, err)
		}
	})
}

func edited(in http.Header) http.Header {
	pr := &httputil.ProxyRequest{In: &http.Request{Header: in}, Out: &http.Request{Header: in.Clone()}}
	pr.Out.Header.Del("Authorization") // The forwarder has done this.
	(&Exchange{Site: site}).EditRequest(pr)
	return pr.Out.Header
}

// net/http's parsers are the reference for what a server and a browser make of the headers.
func FuzzCookies(f *testing.F) {
	f.Add("a=1; " + cookieName + "=secret; b=2")
	f.Add("a=1;\tdOmAiN =previews.test; Path=/; Domain=.previews.test")
	f.Add(cookieName + "=planted; Path=/; Secure")
	f.Fuzz(func(t *testing.T, cookie string) {
		out := edited(http.Header{"Cookie": {cookie, cookieName + "=secret"}})
		if left := (&http.Request{Header: out}).CookiesNamed(cookieName); len(left) > 0 {
			t.Errorf("the app gets %v", left)
		}
		resp := &http.Response{Header: http.Header{"Set-Cookie": {cookie}}, Request: &http.Request{URL: &url.URL{}}}
		(&Exchange{Site: site}).EditResponse(resp)
		for _, set := range resp.Cookies() {
			if set.Domain != "" || set.Name == cookieName {
				t.Errorf("the browser gets %v", resp.Header)
			}
		}
	})
}

func TestTheAppGetsItsOwnHeadersAndNoneOfTheRouters(t *testing.T) {
	for _, test := range []struct{ in, want http.Header }{
		{
			http.Header{
				"Cookie": {cookieName + `=secret; a={"b": 1}`, "c=2"}, "Authorization": {"Bearer paddock-scoped.secret"},
				"Origin": {site.Origin()}, "Referer": {site.Link("secret")},
			},
			http.Header{"Cookie": {`a={"b": 1}; c=2`}},
		},
		{
			http.Header{"Cookie": {cookieName + "=secret"}, "Authorization": {"Bearer the-apps"}, "Origin": {"https://other.test"}},
			http.Header{"Authorization": {"Bearer the-apps"}, "Origin": {"https://other.test"}},
		},
	} {
		test.want["X-Forwarded-Proto"], test.want["X-Forwarded-Host"] = []string{"https"}, []string{site.Host()}
		if got := edited(test.in); !reflect.DeepEqual(got, test.want) {
			t.Errorf("got %v, want %v", got, test.want)
		}
	}
}

func TestAResponseStaysInItsOrigin(t *testing.T) {
	resp := &http.Response{Request: &http.Request{Host: "localhost:3000"}, Header: http.Header{
		"Set-Cookie": {"domain=1; Domain=previews.test; Path=/a", cookieName + "=planted"}, "Location": {"http://localhost:3000/a?b"},
		"Clear-Site-Data": {`"cookies"`}, "Service-Worker-Allowed": {"/"}, "Cache-Control": {"max-age=60"},
	}}
	(&Exchange{Site: site, Private: true}).EditResponse(resp)
	want := http.Header{
		"Set-Cookie": {"domain=1; Path=/a"}, "Location": {site.Origin() + "/a?b"},
		"Cache-Control": {"max-age=60", "private"}, "Vary": {"Sec-Fetch-Site"},
	}
	if !reflect.DeepEqual(resp.Header, want) {
		t.Errorf("got %v, want %v", resp.Header, want)
	}
}

func TestAPageShowsTextAsText(t *testing.T) {
	w := httptest.NewRecorder()
	Page{Status: http.StatusForbidden, Text: "<script>", Next: site.Origin() + `/"><script>`}.Write(w)
	if body := w.Body.String(); strings.Contains(body, "<script>") || !strings.Contains(body, "&lt;script&gt;") {
		t.Errorf("got %s", body)
	}
}
