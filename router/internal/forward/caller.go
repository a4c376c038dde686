package forward

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// nameCaller runs after hop-by-hop headers are removed, so Connection cannot remove these.
func nameCaller(h http.Header, caller, via string) {
	for name := range h {
		if resemblesCallerHeader(name) {
			delete(h, name)
		}
	}
	h[guestwire.HeaderCallerVia] = []string{via}
	if caller != "" {
		h[guestwire.HeaderCaller] = []string{escapeName(caller)}
	}
}

// resemblesCallerHeader takes any punctuation for a hyphen, as CGI, WSGI and PHP may.
func resemblesCallerHeader(name string) bool {
	const want = guestwire.HeaderCaller
	if len(name) < len(want) {
		return false
	}
	for i := range len(want) {
		c := name[i] | 0x20 // lower case, if it is a letter
		if isLetter := 'a' <= c && c <= 'z'; want[i] == '-' && isLetter || want[i] != '-' && c != want[i]|0x20 {
			return false
		}
	}
	return true
}

// escapeName also escapes commas, with which servers join repeated headers.
func escapeName(name string) string {
	needsEscape := func(c rune) bool { return c <= ' ' || c > '~' || c == '%' || c == ',' }
	if !strings.ContainsFunc(name, needsEscape) {
		return name
	}
	var b strings.Builder
	for _, c := range []byte(name) {
		if needsEscape(rune(c)) {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// keepOnlyWebSockets lets a request for any other upgrade go on as a plain one.
// After an upgrade to h2c, the caller would write whole requests, headers and all.
func keepOnlyWebSockets(h http.Header) {
	switch upgrade := h.Get("Upgrade"); {
	case strings.EqualFold(upgrade, "websocket"):
		h.Del("Origin") // Servers compare it with Host, which has changed.
	case upgrade != "":
		h.Del("Upgrade")
		h.Del("Connection")
	}
}
