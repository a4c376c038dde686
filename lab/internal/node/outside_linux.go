package node

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/lab/internal/outside"
)

// connectOutside sets up the control plane's network, and the network namespace that simulates the internet.
func (n *node) connectOutside() error {
	if err := n.run("ip", "-batch", n.config("control-plane.ip")); err != nil {
		return err
	}
	if err := n.run("ip", "-netns", "outside", "-batch", n.config("outside.ip")); err != nil {
		return err
	}
	return n.run("iptables", "-t", "nat", "-A", "POSTROUTING", "-o", "outside0", "-j", "MASQUERADE")
}

// serveOutside answers HTTP and HTTPS on the outside addresses.
func (n *node) serveOutside() error {
	result := make(chan error)
	go func() {
		// The thread is never unlocked, so that no other goroutine runs on it after it has changed its network
		// namespace.
		runtime.LockOSThread()
		result <- listenOutside(n.Outside())
	}()
	return <-result
}

func listenOutside(site outside.Site) error {
	namespace, err := os.Open("/run/netns/outside")
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("enter the outside network: %w", err)
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(outside.Echo)}
	for _, address := range []string{":80", ":8080"} {
		listener, err := net.Listen("tcp4", address)
		if err != nil {
			return err
		}
		go func() { slog.Error("the outside listener ended", "error", server.Serve(listener)) }()
	}
	listener, err := net.Listen("tcp4", ":443")
	if err != nil {
		return err
	}
	secure := &http.Server{ReadHeaderTimeout: time.Minute, Handler: site.Handler(), TLSConfig: site.TLS()}
	go func() { slog.Error("the outside listener ended", "error", secure.ServeTLS(listener, "", "")) }()
	return nil
}
