package preview

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
)

// Exchange is one request to a preview that has been admitted.
type Exchange struct {
	Site Site
	// Private is false only for a visitor who needed no credential.
	Private bool
}

// EditRequest makes the last changes to a request before the sandbox gets it. It removes the router's credentials, and
// restores Authorization and Origin, which the app needs to check its own callers.
func (x *Exchange) EditRequest(pr *httputil.ProxyRequest) {
	in, out := pr.In.Header, pr.Out.Header
	if credential := in.Get("Authorization"); credential != "" && BearerToken(in) == "" {
		out.Set("Authorization", credential)
	}
	// Servers compare Origin with Host, which has changed. Another site's origin stays, so that they can refuse it.
	if out.Del("Origin"); in.Get("Origin") != "" && in.Get("Origin") != x.Site.Origin() {
		out.Set("Origin", in.Get("Origin"))
	}
	if strings.Contains(out.Get("Referer"), reservedPrefix) {
		out.Del("Referer")
	}
	cookies := slices.DeleteFunc(strings.Split(strings.Join(out["Cookie"], "; "), ";"), isOurCookie)
	if out.Set("Cookie", strings.TrimSpace(strings.Join(cookies, ";"))); out.Get("Cookie") == "" {
		out.Del("Cookie")
	}
	// A gateway may have ended TLS, so the router's own connection says nothing of the scheme.
	out.Set("X-Forwarded-Proto", x.Site.Domain.Scheme())
	out.Set("X-Forwarded-Host", x.Site.Host())
}

// EditResponse keeps what a sandbox answers from reaching beyond its own origin.
func (x *Exchange) EditResponse(resp *http.Response) {
	header := resp.Header
	cookies := slices.DeleteFunc(header["Set-Cookie"], isOurCookie)
	header.Del("Set-Cookie")
	for _, cookie := range cookies {
		header.Add("Set-Cookie", withoutDomain(cookie))
	}
	header.Del("Clear-Site-Data") // It would clear the cookies of every host under the domain.

	// A server builds its redirects from the Host that it was given.
	if to, err := url.Parse(header.Get("Location")); err == nil && to.Host != "" && to.Host == resp.Request.Host {
		to.Scheme, to.Host = x.Site.Domain.Scheme(), x.Site.Host()
		header.Set("Location", to.String())
	}
	if x.Private {
		header.Del("Service-Worker-Allowed") // It would widen a worker's folder to the whole origin.
		// Other previews share the browser's cache, and other visitors share a gateway's. Neither cache checks with the
		// router.
		header.Add("Cache-Control", "private")
		header.Add("Vary", "Sec-Fetch-Site")
	}
}

// isOurCookie takes a pair from Cookie, or a whole Set-Cookie.
func isOurCookie(cookie string) bool { return strings.EqualFold(nameOf(cookie), cookieName) }

// withoutDomain makes a Set-Cookie host-only. It edits the text, since net/http drops cookies that browsers accept.
func withoutDomain(cookie string) string {
	parts := strings.Split(cookie, ";")
	attributes := slices.DeleteFunc(parts[1:], func(attribute string) bool {
		return strings.EqualFold(nameOf(attribute), "Domain")
	})
	return strings.Join(parts[:1+len(attributes)], ";")
}

func nameOf(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return strings.TrimSpace(name)
}
