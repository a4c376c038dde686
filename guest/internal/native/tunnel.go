package native

import (
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// tunnel connects a WebSocket to a TCP port in the sandbox. It is for servers that listen only on loopback, or do not
// speak HTTP.
func tunnel(w http.ResponseWriter, r *http.Request) {
	local := dialLoopback(w, r, r.URL.Query().Get(guestwire.PortParam))
	if local == nil {
		return
	}
	defer local.Close()
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has already written the error response.
	}
	conn := guestwire.NewConn(ws)
	defer conn.Close()
	go keepAlive(r.Context(), conn)
	_ = conn.Splice(r.Context(), local) // After an error, both ends see their connection close.
}

// Connect answers the router's CONNECT, as guestwire.Connected describes. The host that the request names is ignored.
func Connect(w http.ResponseWriter, r *http.Request) {
	local := dialLoopback(w, r, r.URL.Port())
	if local == nil {
		return
	}
	defer local.Close()
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		reply.Refuse(w, http.StatusBadRequest, "CONNECT needs HTTP/1.1")
		return
	}
	defer caller.Close()
	if _, err := io.WriteString(caller, guestwire.Connected); err != nil {
		return
	}
	// The router never half-closes a connection, so close both directions when either one ends.
	go func() {
		defer local.Close()
		if _, err := io.Copy(local, buffered); err != nil {
			// A server may respond without reading the whole request. Discard the rest instead of closing, so that the
			// response still reaches the caller.
			_, _ = io.Copy(io.Discard, buffered)
		}
	}()
	_, _ = io.Copy(caller, local)
}

// dialLoopback connects to a port on loopback. On failure it writes the error response and returns nil.
func dialLoopback(w http.ResponseWriter, r *http.Request, port string) net.Conn {
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		reply.Refuse(w, http.StatusBadRequest, "the port must be a number from 1 to 65535")
		return nil
	}
	for _, loopback := range []string{"127.0.0.1", "::1"} {
		if local, err := new(net.Dialer).DialContext(r.Context(), "tcp", net.JoinHostPort(loopback, port)); err == nil {
			return local
		}
	}
	reply.Refuse(w, http.StatusBadGateway, "nothing listens on port %s in the sandbox; start the server first", port)
	return nil
}
