package preview

import (
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// ErrForeignInitiator refuses a request that another page made with the visitor's cookie.
var ErrForeignInitiator = routerwire.Errorf(routerwire.CodeForbidden,
	"this request came from another site, and the preview is private")

var errWorkerAtRoot = routerwire.Errorf(routerwire.CodeForbidden,
	"a private preview cannot have a service worker for its whole origin, which would see its links; "+
		"serve the worker from a folder")

// CheckInitiator refuses a cross-origin request whose only credential is the cookie.
//
// All previews are one site to a browser, so SameSite would not stop another sandbox's page from sending the cookie.
// Even a GET is refused, since dev servers expect no hostile caller. Browsers send Sec-Fetch-Site with every request
// but a WebSocket's, which has Origin. A request with neither is not a browser's.
func (s Site) CheckInitiator(r *http.Request) error {
	switch origin := r.Header.Get("Origin"); r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
	case "":
		if origin != "" && origin != s.Origin() {
			return ErrForeignInitiator
		}
	default:
		return ErrForeignInitiator
	}
	// A service worker controls at most the folder that its script is in.
	if r.Header.Get("Service-Worker") != "" && strings.Count(r.URL.EscapedPath(), "/") < 2 {
		return errWorkerAtRoot
	}
	return nil
}
