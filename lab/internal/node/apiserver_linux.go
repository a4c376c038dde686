package node

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// apiServer runs kube-apiserver and the relay to it from the host. Both can be stopped and started again.
type apiServer struct {
	node *node
	// socket is bound on the host's loopback interface. It is the only way into the lab's network, and nothing in the
	// lab can connect out through it.
	socket *os.File

	mu sync.Mutex
	// halt ends the running server and its relay. It is nil while the server is stopped.
	halt func() error
}

func (a *apiServer) start() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.halt != nil {
		return nil
	}
	kill, err := a.node.startCommand("kube-apiserver", exec.Command("kube-apiserver", a.node.apiServerFlags()...))
	if err != nil {
		return err
	}
	listener, err := a.listenWhenReady()
	if err != nil {
		kill()
		return err
	}
	go relayAll(listener, func(net.Conn) (string, error) { return apiAddress, nil })
	a.halt = func() error {
		defer kill()
		// Shut the socket down instead of closing it, because it can't be opened again from inside the lab's network
		// namespace. It then keeps its port and refuses connections.
		return errors.Join(listener.Close(), a.control(func(fd int) error { return syscall.Shutdown(fd, syscall.SHUT_RD) }))
	}
	return nil
}

func (a *apiServer) listenWhenReady() (net.Listener, error) {
	if err := a.node.await("/readyz"); err != nil {
		return nil, err
	}
	if err := a.control(func(fd int) error { return syscall.Listen(fd, syscall.SOMAXCONN) }); err != nil {
		return nil, fmt.Errorf("listen on the host: %w", err)
	}
	return net.FileListener(a.socket)
}

// control passes the socket's file descriptor to call. It avoids File.Fd, which could put the socket in blocking mode.
func (a *apiServer) control(call func(fd int) error) error {
	raw, err := a.socket.SyscallConn()
	if err != nil {
		return err
	}
	var callErr error
	err = raw.Control(func(fd uintptr) { callErr = call(int(fd)) })
	return errors.Join(err, callErr)
}

func (a *apiServer) stop() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	halt := a.halt
	if halt == nil {
		return nil
	}
	a.halt = nil
	return halt()
}

// serveSwitch lets the host stop and start the server, through APISwitchSocket.
func (a *apiServer) serveSwitch() error {
	listener, err := net.Listen("unix", APISwitchSocket)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	for route, action := range map[string]func() error{"POST /start": a.start, "POST /stop": a.stop} {
		routes.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
			if err := action(); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	go func() { a.node.stop((&http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}).Serve(listener)) }()
	return nil
}
