// Package connlimit limits the connections and the HTTP header fields that peers can make a server hold in memory.
package connlimit

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

const (
	// grace is how many connections a caller may open beyond its limit, so that the server can answer them with an
	// error that explains the limit.
	grace = 16
	// fairShare is the lower per-address limit that applies once few slots are left (see isScarce).
	fairShare = 8
	// A stranger is an address that belongs to no tenant. Strangers have their own per-address and total limits, and do
	// not count against Limits.Total.
	strangerEach, strangerTotal = 16, 512
)

// Limits says how many slots a listener has, and how they are shared. Each connection or HTTP/2 stream takes one slot.
type Limits struct {
	// Each is the limit for one source address, and Total is the limit for all of them together.
	Each, Total int
	// Tenant, if set, returns the tenant that an address belongs to, or "" if it is unknown. A tenant may hold at most
	// three times as many slots as are still free, so it always leaves some for other tenants.
	Tenant func(netip.Addr) string
}

// Listener counts open connections by source address. A connection counts as soon as it is accepted, even if it never
// sends a byte.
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

// place is one slot: the address and the tenant that a connection or stream is counted against.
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

// Close closes the connection and frees its slot.
func (c *Conn) Close() error {
	c.listener.mu.Lock()
	if c.place != nil {
		c.listener.count(*c.place, -1)
		c.place = nil
	}
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// Recognise counts a connection against its tenant if it was accepted before the tenant was known. It does nothing if
// the tenant has no slot free.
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

// Inside wraps a connection that is tunnelled through c, such as its decrypted TLS stream, so that a server set up by
// Guard can serve it. The result takes no slot of its own, and its HTTP/2 streams are counted like those of c.
func (c *Conn) Inside(carried net.Conn) *Conn {
	return &Conn{HeadConn: HeadConn{Conn: carried}, Source: c.Source, listener: c.listener}
}

// takeStream counts an HTTP/2 stream as one more connection. It returns nil if no slot is free.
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

// Open returns the number of slots in use.
func (l *Listener) Open() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open + l.strangers
}
