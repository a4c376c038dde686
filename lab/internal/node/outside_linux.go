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
)

// connectOutside sets up the control plane's network and the namespace that plays the internet.
func (n *node) connectOutside() error {
	if err := n.run("ip", "-batch", n.config("control-plane.ip")); err != nil {
		return err
	}
	if err := n.run("ip", "-netns", "outside", "-batch", n.config("outside.ip")); err != nil {
		return err
	}
	return n.run("iptables", "-t", "nat", "-A", "POSTROUTING", "-o", "outside0", "-j", "MASQUERADE")
}

// serveOutside answers HTTP on the outside addresses with the request's Host.
func serveOutside() error {
	result := make(chan error)
	go func() {
		// Never unlocked, so the thread that changed its namespace runs nothing else.
		runtime.LockOSThread()
		result <- listenOutside()
	}()
	return <-result
}

func listenOutside() error {
	namespace, err := os.Open("/run/netns/outside")
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("enter the outside network: %w", err)
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, r.Host)
	})}
	for _, address := range []string{":80", ":8080"} {
		listener, err := net.Listen("tcp4", address)
		if err != nil {
			return err
		}
		go func() { slog.Error("the outside listener ended", "error", server.Serve(listener)) }()
	}
	return nil
}
