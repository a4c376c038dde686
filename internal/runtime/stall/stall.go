// Package stall times out connections on which no data is moving, without limiting how long a large transfer may take.
package stall

import (
	"context"
	"net"
	"time"
)

// dialTimeout allows for two lost packets.
const dialTimeout = 4 * time.Second

// Dialer returns a dial function whose connections fail once neither end has sent anything for the duration patience.
func Dialer(patience time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watched{conn, patience}, nil
	}
}

// watched extends both deadlines on every read or write, because a client waits for the response while it is still
// sending.
type watched struct {
	net.Conn
	patience time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	_ = w.SetDeadline(time.Now().Add(w.patience)) // If the connection is closed, Read reports it.
	return w.Conn.Read(p)
}

func (w watched) Write(p []byte) (int, error) {
	_ = w.SetDeadline(time.Now().Add(w.patience))
	return w.Conn.Write(p)
}
