package stall

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"
)

func TestASilentConnectionFails(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := Dialer(10*time.Millisecond)(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if _, err := conn.Write([]byte{0}); err != nil {
		t.Errorf("a later call did not get time of its own: %v", err)
	}
}
