package connlimit

import (
	"net"
	"net/netip"
	"testing"
	"time"
)

func TestGreedyCallersLeaveRoomForOthers(t *testing.T) {
	const each, total = 20, 80
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	listener := New(tcp, Limits{Each: each, Total: total})
	var kept []*Conn
	connect := func(caller byte, count int) (within, admitted int) {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 1, caller)}, Timeout: time.Minute}
		for range count {
			near, err := dialer.Dial("tcp", tcp.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			far, err := tcp.AcceptTCP()
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { near.Close(); far.Close() })
			if conn := listener.admit(far); conn != nil {
				kept, admitted = append(kept, conn), admitted+1
				if conn.Exceeded == 0 {
					within++
				}
			}
		}
		return within, admitted
	}
	for caller, want := range [][2]int{{each, each + grace}, {each, fairShare + grace}, {fairShare, 20}, {0, 0}} {
		if within, admitted := connect(byte(caller+1), 40); [2]int{within, admitted} != want {
			t.Errorf("caller %d: %d within the limit and %d admitted, want %v", caller, within, admitted, want)
		}
	}
	for _, conn := range kept {
		conn.Close()
		conn.Close()
	}
	if listener.Open() != 0 || len(listener.counts) != 0 {
		t.Errorf("%d open, counts %v", listener.Open(), listener.counts)
	}
}

func TestTenantsAndStrangersLeaveRoomForOthers(t *testing.T) {
	const total = 400
	l := New(nil, Limits{Each: 20, Total: total, Tenant: func(netip.Addr) string { return "" }})
	flood := func(network byte, tenant string) (taken int) {
		for i := range 4000 {
			if _, ok := l.take(place{netip.AddrFrom4([4]byte{10, network, 0, byte(i / 40)}), tenant}); ok {
				taken++
			}
		}
		return taken
	}
	newcomer := l.admit(&net.TCPConn{})
	if got := flood(0, ""); got != strangerTotal-1 {
		t.Errorf("strangers took %d", got)
	}
	if first, second := flood(1, "a"), flood(2, "b"); first != total*3/4 || second != total/4*3/4 {
		t.Errorf("two tenants took %d and %d", first, second)
	}
	newcomer.Recognise("c")
	if l.strangers != strangerTotal-1 || l.tenants["c"] != 1 {
		t.Errorf("after one is recognised: %d strangers, tenants %v", l.strangers, l.tenants)
	}
}
