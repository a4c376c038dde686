package server

import (
	"net"
	"net/http"
	"strconv"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

// tunnel reaches servers that listen only on loopback, or don't speak HTTP.
func (s *server) tunnel(w http.ResponseWriter, r *http.Request) {
	port, err := strconv.ParseUint(r.URL.Query().Get(guestwire.PortParam), 10, 16)
	if err != nil || port == 0 {
		refuse(w, http.StatusBadRequest, "the port must be a number from 1 to 65535")
		return
	}
	var local net.Conn
	for _, loopback := range []string{"127.0.0.1", "::1"} {
		if local, err = new(net.Dialer).DialContext(r.Context(), "tcp", net.JoinHostPort(loopback, strconv.FormatUint(port, 10))); err == nil {
			break
		}
	}
	if err != nil {
		refuse(w, http.StatusBadGateway, "nothing listens on port %d in the sandbox; start the server first", port)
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
