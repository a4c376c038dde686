package forward

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// nameCaller sets the headers that tell the sandbox who called, and drops any that the caller forged. It runs after
// hop-by-hop headers are removed, so a caller cannot remove them by naming them in Connection.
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

// resemblesCallerHeader reports whether a server could read a header as one of the caller headers. CGI, WSGI and PHP
// may treat any punctuation as a hyphen.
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

// escapeName percent-encodes a user name for a header. It escapes commas too, because servers join repeated headers
// with them.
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

// keepOnlyWebSockets turns a request for any upgrade but WebSocket into a plain request. After an upgrade to h2c, the
// caller could send requests with forged headers that the router never sees.
func keepOnlyWebSockets(h http.Header) {
	switch upgrade := h.Get("Upgrade"); {
	case strings.EqualFold(upgrade, "websocket"):
		h.Del("Origin") // Servers compare it with Host, which has changed.
	case upgrade != "":
		h.Del("Upgrade")
		h.Del("Connection")
	}
}
