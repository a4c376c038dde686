// Package connlimit bounds what peers can make a server hold: connections, and the HTTP header fields that come over them.
package connlimit

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

const (
	// grace is how many connections past its limit a caller gets, so that it can be told why.
	grace = 16
	// fairShare is the limit of each caller once places are scarce.
	fairShare = 8
	// Strangers have a pool of their own, beside Limits.Total.
	strangerEach, strangerTotal = 16, 512
)

// Limits says how many places there are, and how they are shared. Each connection or HTTP/2 stream takes one place.
type Limits struct {
	// Each is for one address and Total for all.
	Each, Total int
	// Tenant, if set, names an address's tenant, or returns "" for a stranger. A tenant
	// may hold three times as many places as are free, so it always leaves some for the next.
	Tenant func(netip.Addr) string
}

// Listener counts open connections by source address, from the accept on: one that never sends a byte counts too.
type Listener struct {
	net.Listener
	limits Limits

	mu              sync.Mutex
	open, strangers int // open leaves out the strangers
	counts          map[netip.Addr]int
	tenants         map[string]int
}

// New limits a listener.
func New(listener net.Listener, limits Limits) *Listener {
	return &Listener{Listener: listener, limits: limits, counts: map[netip.Addr]int{}, tenants: map[string]int{}}
}

// place is what one connection or stream is counted as.
type place struct {
	source netip.Addr
	tenant string
}

// Conn is a counted connection.
type Conn struct {
	HeadConn
	Source netip.Addr
	// Exceeded is the limit that this connection is past, or 0.
	Exceeded int

	listener *Listener
	place    *place // nil once closed; under listener.mu
	request  Head
	served   atomic.Bool // it has carried an HTTP/1 request
}

// Close also frees the connection's place.
func (c *Conn) Close() error {
	c.listener.mu.Lock()
	if c.place != nil {
		c.listener.count(*c.place, -1)
		c.place = nil
	}
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// Recognise moves a connection that began as a stranger's to its tenant's share, if there is room.
func (c *Conn) Recognise(tenant string) {
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.place != nil && l.isStranger(*c.place) && l.hasRoom(tenant) {
		l.count(*c.place, -1)
		c.place.tenant = tenant
		l.count(*c.place, 1)
	}
}

// Inside returns a connection that is carried in c, such as one with its TLS taken off, for a guarded server to serve.
// It takes no place of its own, and its HTTP/2 streams are counted as c's would be.
func (c *Conn) Inside(carried net.Conn) *Conn {
	return &Conn{HeadConn: HeadConn{Conn: carried}, Source: c.Source, listener: c.listener}
}

// takeStream counts an HTTP/2 stream as one more connection. It returns nil if there is no place for it.
func (c *Conn) takeStream() (release func()) {
	l := c.listener
	p := l.placeOf(c.Source)
	if _, ok := l.take(p); !ok {
		return nil
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.count(p, -1)
	}
}

// Accept returns the next *Conn, and closes those that are too far past a limit.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if conn := l.admit(raw); conn != nil {
			return conn, nil
		}
		_ = raw.Close()
	}
}

func (l *Listener) admit(raw net.Conn) *Conn {
	var source netip.Addr
	if tcp, ok := raw.RemoteAddr().(*net.TCPAddr); ok {
		source = tcp.AddrPort().Addr().Unmap()
	}
	p := l.placeOf(source)
	exceeded, ok := l.take(p)
	if !ok {
		return nil
	}
	return &Conn{HeadConn: HeadConn{Conn: raw}, Source: source, Exceeded: exceeded, listener: l, place: &p}
}

func (l *Listener) placeOf(source netip.Addr) place {
	if l.limits.Tenant == nil {
		return place{source: source}
	}
	return place{source, l.limits.Tenant(source)}
}

func (l *Listener) isStranger(p place) bool { return l.limits.Tenant != nil && p.tenant == "" }

func (l *Listener) take(p place) (exceeded int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	limit, held := l.limits.Each, l.counts[p.source]
	if l.isStranger(p) {
		ok = l.strangers < strangerTotal && held < strangerEach
	} else {
		if l.isScarce(p.tenant) {
			limit = min(limit, fairShare)
		}
		ok = l.hasRoom(p.tenant) && held < limit+grace
	}
	if !ok {
		return 0, false
	}
	l.count(p, 1)
	if held >= limit {
		return limit, true
	}
	return 0, true
}

func (l *Listener) isScarce(tenant string) bool {
	if l.limits.Tenant == nil {
		return l.open >= l.limits.Total*3/4
	}
	return l.tenants[tenant] >= 2*(l.limits.Total-l.open)
}

func (l *Listener) hasRoom(tenant string) bool {
	return l.tenants[tenant] < 3*(l.limits.Total-l.open)
}

func (l *Listener) count(p place, change int) {
	add(l.counts, p.source, change)
	if l.isStranger(p) {
		l.strangers += change
		return
	}
	l.open += change
	if p.tenant != "" {
		add(l.tenants, p.tenant, change)
	}
}

func add[K comparable](counts map[K]int, key K, change int) {
	if counts[key] += change; counts[key] == 0 {
		delete(counts, key)
	}
}

// Open is the number of places in use.
func (l *Listener) Open() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open + l.strangers
}
