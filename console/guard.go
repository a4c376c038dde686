package console

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// contentPolicy lets a page load only the console's own files, and talk only to the console.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types console"

// guard keeps out everyone but the user's own browser tab.
//
// The token is the first part of every path, and there is no cookie. A browser sends a cookie of 127.0.0.1 to every
// port there, and so to a sandbox's server behind `paddock port-forward`.
type guard struct {
	hosts []string
	// base is the token between slashes.
	base string
}

func newGuard(port int) *guard {
	return &guard{
		hosts: []string{fmt.Sprintf("127.0.0.1:%d", port), fmt.Sprintf("localhost:%d", port)},
		base:  "/" + rand.Text() + "/",
	}
}

func (g *guard) protect(next http.Handler) http.Handler {
	inside := http.StripPrefix(strings.TrimSuffix(g.base, "/"), next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		path := r.URL.Path
		followsTheLink := isNavigation(r) && sameSecret(path, g.base)
		switch {
		case !slices.Contains(g.hosts, r.Host): // Another name that resolves to 127.0.0.1 would be another site's.
			http.Error(w, "The console answers only at "+g.hosts[0]+".", http.StatusForbidden)
		case fromAnotherOrigin(r) && !followsTheLink:
			http.Error(w, "The console takes no requests from other sites.", http.StatusForbidden)
		case sameSecret(path+"/", g.base):
			http.Redirect(w, r, g.base, http.StatusSeeOther)
		case !sameSecret(path[:min(len(path), len(g.base))], g.base):
			http.Error(w, "This link is not valid. Open the one that `paddock ui` printed; it changes at each start.", http.StatusForbidden)
		default:
			inside.ServeHTTP(w, r)
		}
	})
}

// fromAnotherOrigin goes by the headers that browsers set and pages cannot. Another port is another origin.
func fromAnotherOrigin(r *http.Request) bool {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	return (origin != "" && origin != "http://"+r.Host) || site == "cross-site" || site == "same-site"
}

// isNavigation is true when the user follows a link, as from a terminal that runs in a browser.
func isNavigation(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}

func sameSecret(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}
