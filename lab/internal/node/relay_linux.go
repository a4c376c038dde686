package node

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"time"
)

// relayAll forwards each connection to the address that target returns for it, until the listener is closed.
func relayAll(listener net.Listener, target func(net.Conn) (string, error)) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			slog.Error("accepting a connection", "address", listener.Addr(), "error", err)
			time.Sleep(time.Second)
			continue
		}
		go func() {
			if err := relay(client, target); err != nil {
				slog.Error("relaying a connection", "address", listener.Addr(), "error", err)
			}
		}()
	}
}

func relay(client net.Conn, target func(net.Conn) (string, error)) error {
	defer client.Close()
	address, err := target(client)
	if err != nil {
		return err
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
	return nil
}
