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

// tunnel reaches servers that listen only on loopback, or don't speak HTTP.
func tunnel(w http.ResponseWriter, r *http.Request) {
	local := dialLoopback(w, r, r.URL.Query().Get(guestwire.PortParam))
	if local == nil {
		return
	}
	defer local.Close()
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	conn := guestwire.NewConn(ws)
	defer conn.Close()
	go keepAlive(r.Context(), conn)
	_ = conn.Splice(r.Context(), local) // Both ends notice.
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
	// The router never closes one direction alone, so the end of either is the end of both.
	go func() {
		defer local.Close()
		if _, err := io.Copy(local, buffered); err != nil {
			// A server may answer without reading the whole request, and that answer is still on its way.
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
