package forward

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// way is one place in a pod where a request's server may be.
type way struct {
	// port is the server's.
	port uint16
	// loopback goes through the guest, to a server that listens only on localhost.
	loopback bool
	// patient means that a refused connection is retried.
	patient bool
}

// isGuestsPort reports whether a port of the pod belongs to the guest, which runs commands and saves the sandbox. A pod
// that names no guest port has an older guest, or agent-sandbox's runtime, on the default port.
func isGuestsPort(pod Pod, port uint16) bool {
	return port == guestwire.Port || port == guestwire.SavePort || port == cmp.Or(pod.GuestPort, routerwire.DefaultPort)
}

// waysTo lists the places to try, in order, for as long as nothing listens at them.
//
// The guest listens on a port of its own, so the user's servers can use the ports that the guest's clients ask for. On
// those ports, the path decides whether a request is for the guest or for the user's server.
func waysTo(method string, d Delivery) []way {
	asked := way{port: d.Route.Port, patient: true}
	if d.Pod.GuestPort == 0 || d.Pod.GuestPort == asked.port {
		return []way{asked}
	}
	guest := way{port: d.Pod.GuestPort, patient: true}
	path, _, _ := strings.Cut(d.Route.Target, "?")
	guestToo := !d.Route.OwnServer && !d.Route.NeverGuest
	if guestToo && guestwire.DialectOf(method, path).KnownPort() == asked.port {
		return []way{guest}
	}
	last := asked
	if guestToo && asked.port == routerwire.DefaultPort && path == "/" && (method == http.MethodGet || method == http.MethodHead) {
		last = guest // This is agent-sandbox's health check, unless the user has a home page there.
	}
	return []way{{port: asked.port}, {port: asked.port, loopback: true}, last}
}
