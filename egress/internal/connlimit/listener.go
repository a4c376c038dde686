// Package connlimit keeps any one caller from using up a listener.
package connlimit

import (
	"net"
	"net/netip"
	"sync"

	"github.com/paddock-sandbox/paddock/egress/internal/callers"
)

const (
	// grace is how many connections past its limit a caller gets, so that it can be told why.
	grace = 16
	// fairShare is the limit of each caller once the listener is three-quarters full.
	fairShare = 8
)

// Listener counts open connections by source address, from the accept on: one that never sends a byte counts too.
type Listener struct {
	*net.TCPListener
	each, total int

	mu     sync.Mutex
	open   int
	counts map[netip.Addr]int
}

// New limits a listener to each connections for an address and total for all.
func New(listener *net.TCPListener, each, total int) *Listener {
	return &Listener{TCPListener: listener, each: each, total: total, counts: map[netip.Addr]int{}}
}

// Conn is a counted connection.
type Conn struct {
	*net.TCPConn
	Source netip.Addr
	// Exceeded is the limit that this connection is past, or 0.
	Exceeded int
	release  func()
}

// Close also frees the connection's place.
func (c *Conn) Close() error {
	c.release()
	return c.TCPConn.Close()
}

// Accept returns the next *Conn, and closes those that are too far past a limit.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if conn := l.admit(tcp); conn != nil {
			return conn, nil
		}
		_ = tcp.Close()
	}
}

func (l *Listener) admit(tcp *net.TCPConn) *Conn {
	source := callers.AddressOf(tcp.RemoteAddr())
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := l.each
	if l.open >= l.total*3/4 {
		limit = min(limit, fairShare)
	}
	if l.open >= l.total || l.counts[source] >= limit+grace {
		return nil
	}
	l.open++
	l.counts[source]++
	conn := &Conn{TCPConn: tcp, Source: source, release: sync.OnceFunc(func() { l.free(source) })}
	if l.counts[source] > limit {
		conn.Exceeded = limit
	}
	return conn
}

func (l *Listener) free(source netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open--
	if l.counts[source]--; l.counts[source] == 0 {
		delete(l.counts, source)
	}
}

// Open is the number of open connections.
func (l *Listener) Open() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open
}
