package node

import (
	"io"
	"log/slog"
	"net"
	"os"
	"time"
)

// forwardAPI relays connections from a socket on the host's loopback to the API server.
// It is the only way across the node's network namespace, and it leads only inwards.
func forwardAPI(socket *os.File) error {
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				slog.Error("accepting a connection from the host", "error", err)
				time.Sleep(time.Second)
				continue
			}
			go relay(client)
		}
	}()
	return nil
}

func relay(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", apiAddress)
	if err != nil {
		slog.Error("reaching the API server", "error", err)
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
