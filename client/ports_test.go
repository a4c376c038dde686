package client_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestForwardCarriesAnAnswerAfterHalfAClose(t *testing.T) {
	_, sandbox := claimed(t)
	server, entry := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	defer entry.Close()
	port := server.Addr().(*net.TCPAddr).Port
	go func() {
		conn := must(server.Accept())
		defer conn.Close()
		_, _ = conn.Write(must(io.ReadAll(conn)))
	}()
	caller, sent, forwarded := must(net.Dial("tcp", entry.Addr().String())), strings.Repeat("\x00\xffdata", 1<<20), make(chan error)
	defer caller.Close()
	go func() { forwarded <- sandbox.Forward(t.Context(), must(entry.Accept()), port) }()
	must(io.WriteString(caller, sent))
	check(t, caller.(*net.TCPConn).CloseWrite())
	if got := must(io.ReadAll(caller)); string(got) != sent {
		t.Errorf("got %d bytes of %d", len(got), len(sent))
	}
	check(t, errors.Join(<-forwarded, server.Close()))
	unused, _ := net.Pipe()
	if err := sandbox.Forward(t.Context(), unused, port); err == nil || !strings.Contains(err.Error(), "nothing listens") {
		t.Errorf("a closed port gave %v", err)
	}
}

func TestHTTPClientStaysInTheSandbox(t *testing.T) {
	sandbox := behind(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get(routerwire.HeaderPort) != "8000":
			refuse(w, routerwire.CodeUnreachable)
		case r.URL.Path == "/old":
			http.Redirect(w, r, "http://elsewhere.invalid/new", http.StatusFound)
		default:
			_, _ = io.WriteString(w, r.URL.Path)
		}
	})
	resp := must(sandbox.HTTPClient(8000).Get("http://sandbox/old"))
	defer resp.Body.Close()
	_, err := sandbox.HTTPClient(9).Get("http://sandbox/")
	if refused, ok := errors.AsType[*client.RequestError](err); !ok || refused.Reason != "Unreachable" || string(must(io.ReadAll(resp.Body))) != "/new" {
		t.Errorf("got %v", err)
	}
}

func TestHTTPClientAsksForTheUsersOwnServerExceptOnTheGuestsPort(t *testing.T) {
	sandbox := behind(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get(routerwire.HeaderOwnServer))
	})
	for port, want := range map[int]string{8080: "true", 9090: "true", 3000: "true", routerwire.DefaultPort: ""} {
		resp := must(sandbox.HTTPClient(port).Get("http://sandbox/"))
		if got := string(must(io.ReadAll(resp.Body))); got != want {
			t.Errorf("port %d got the header %q", port, got)
		}
		check(t, resp.Body.Close())
	}
}
