package forward

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// halfClosingServer listens on loopback. Its serve function answers one request with response, closes its half of the
// connection, and returns whatever it can still read.
func halfClosingServer(t *testing.T, response string) (address string, serve func() ([]byte, error)) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String(), func() ([]byte, error) {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		reader := bufio.NewReader(conn)
		if _, err := http.ReadRequest(reader); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(conn, response); err != nil {
			return nil, err
		}
		if err := conn.CloseWrite(); err != nil {
			return nil, err
		}
		return io.ReadAll(reader)
	}
}

// sendRaw writes a request for port 3000, with the given header lines, to a router in front of server.
func sendRaw(t *testing.T, server, headers string) *net.TCPConn {
	router := routerTo(t, guestwire.Port, map[uint16]string{3000: server})
	conn, err := net.Dial("tcp", strings.TrimPrefix(router, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	if _, err := io.WriteString(conn, "GET /s/ns/box/3000/ HTTP/1.1\r\nHost: router\r\n"+headers+"\r\n"); err != nil {
		t.Fatal(err)
	}
	return conn.(*net.TCPConn)
}

func TestAServersCloseIsAnsweredWithAReset(t *testing.T) {
	// The first close ends the body, and the second finds the connection idle.
	for _, response := range []string{"HTTP/1.0 200 OK\r\n\r\nhi", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"} {
		server, serve := halfClosingServer(t, response)
		conn := sendRaw(t, server, "Connection: close\r\n")
		if _, err := serve(); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("after %q, the server's read ended with %v", response, err)
		}
		if got, err := io.ReadAll(conn); !strings.Contains(string(got), "hi") {
			t.Errorf("for %q, the caller got %q, %v", response, got, err)
		}
	}
}

func TestAnUpgradedServerThatHasClosedItsHalfGetsEverything(t *testing.T) {
	const upgrade, size = "Connection: Upgrade\r\nUpgrade: websocket\r\n", 8 << 20
	server, serve := halfClosingServer(t, "HTTP/1.1 101 Switching Protocols\r\n"+upgrade+"\r\n")
	conn := sendRaw(t, server, upgrade)
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		_, _ = conn.Write(make([]byte, size))
		_ = conn.CloseWrite()
	}()
	if got, err := serve(); len(got) != size || err != nil {
		t.Errorf("the server got %d of %d bytes, and %v", len(got), size, err)
	}
}
