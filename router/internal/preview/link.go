package preview

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	// reservedPrefix starts the paths that the router answers on every preview. The sandbox never sees them.
	reservedPrefix      = "/.paddock/"
	linkPath            = reservedPrefix + "open"
	landingPath         = reservedPrefix + "opened"
	tokenParam, idParam = "token", "id"

	// cookieName has the prefix with which browsers keep a cookie to one host. No sibling can set or replace it.
	cookieName = "__Host-paddock-preview"
)

// CheckPort refuses the ports whose host names lead to the guest.
func CheckPort(port uint16) error {
	switch port {
	case guestwire.Envd.KnownPort(), guestwire.Interpreter.KnownPort(), guestwire.Port, guestwire.SavePort:
		return routerwire.Errorf(routerwire.CodeBadRequest,
			"port %d belongs to the sandbox's own server for commands and files; run your server on another", port)
	default:
		return nil
	}
}

// Link returns the URL with which a browser gets the token as its cookie.
func (s Site) Link(token string) string {
	return s.Origin() + linkPath + "?" + url.Values{tokenParam: {token}}.Encode()
}

// IsReserved reports whether a request is for the router, and not for the sandbox.
func IsReserved(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, reservedPrefix) }

// LinkToken returns the token of a request that IsReserved. It has not been verified.
func LinkToken(r *http.Request) (string, error) {
	tokens := r.URL.Query()[tokenParam]
	if r.URL.Path != linkPath || len(tokens) != 1 || !strings.HasPrefix(tokens[0], routerwire.TokenPrefix) {
		return "", routerwire.Errorf(routerwire.CodeBadRequest, "this is not a whole preview link; copy it again")
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return "", routerwire.Errorf(routerwire.CodeBadRequest, "open a preview link with GET")
	}
	return tokens[0], nil
}

// Welcome sets a link's verified token as the cookie. It then redirects, because the app's scripts can read the
// previous page's URL, which must not be the link with its token.
func Welcome(w http.ResponseWriter, token, tokenID string, expires time.Time) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: token, Path: "/", MaxAge: int(time.Until(expires)/time.Second) + 1, Secure: true, HttpOnly: true,
		// These two let a link work in another site's frame. The cookie is then sent only under that site.
		SameSite: http.SameSiteNoneMode, Partitioned: true,
	})
	w.Header().Set("Location", landingPath+"?"+url.Values{idParam: {tokenID}}.Encode())
	Page{Status: http.StatusSeeOther, Text: "Opening the preview."}.Write(w)
}

// Landing reports whether a request follows Welcome's redirect, and the ID of the token that it claims to have opened.
// That must be the cookie's, or any site could have the visitor's browser load the home page.
func Landing(r *http.Request) (tokenID string, ok bool) {
	return r.URL.Query().Get(idParam), r.URL.Path == landingPath
}

// Land sends the browser on to the home page. It uses a page that refreshes, because after one more redirect the
// request would count as coming from the site that showed the link, and CheckInitiator would refuse it.
func Land(w http.ResponseWriter) {
	w.Header().Set("Refresh", "0; url=/")
	Page{Status: http.StatusOK, Text: "Opening the preview.", Next: "/"}.Write(w)
}

// CookieToken returns the token that a link left in the browser, or "". It has not been verified.
func CookieToken(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// BearerToken returns a scoped token from the header Authorization, or "". Any other credential there is the app's.
func BearerToken(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); strings.EqualFold(scheme, "Bearer") && strings.HasPrefix(token, routerwire.TokenPrefix) {
		return token
	}
	return ""
}
