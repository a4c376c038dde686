package node

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// awaitUplink waits for the host to run LinkScript.
func (n *node) awaitUplink() error {
	return run.Until(n.ctx, bootTimeout, func() error {
		_, err := net.InterfaceByName(uplink)
		return err
	})
}

// connectUplink sets up the node's end of the link.
func (n *node) connectUplink() error { return n.run("ip", "-batch", n.config("node.ip")) }

// relayToPods makes the API server's connections to the node's pods come from the node, which NetworkPolicy
// always admits. Without it the API's pod proxy could not reach a pod that has an ingress policy.
func (n *node) relayToPods() error {
	listener, err := net.Listen("tcp4", n.ip()+":0")
	if err != nil {
		return err
	}
	go relayAll(listener, n.originalPod)
	return n.run("iptables", "-w", "-t", "nat", "-A", "PREROUTING", "-p", "tcp", "-s", controlPlaneIP, "-d", n.podCIDR(),
		"-j", "DNAT", "--to-destination", listener.Addr().String())
}

// originalPod returns the address that a connection had before DNAT.
func (n *node) originalPod(client net.Conn) (string, error) {
	raw, err := client.(*net.TCPConn).SyscallConn()
	if err != nil {
		return "", err
	}
	// The answer is a sockaddr_in. This getter is used only because its buffer is large enough.
	var answer *unix.IPv6Mreq
	var getErr error
	err = raw.Control(func(fd uintptr) {
		answer, getErr = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST)
	})
	if err := errors.Join(err, getErr); err != nil {
		return "", err
	}
	port, ip := binary.BigEndian.Uint16(answer.Multiaddr[2:4]), netip.AddrFrom4([4]byte(answer.Multiaddr[4:8]))
	// Refuse a connection that was made straight to the relay's port, or the relay would connect to itself forever.
	if !netip.MustParsePrefix(n.podCIDR()).Contains(ip) {
		return "", errors.New("the connection was not meant for a pod")
	}
	return netip.AddrPortFrom(ip, port).String(), nil
}
