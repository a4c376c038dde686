package egress

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/paddock-sandbox/paddock/egress/internal/authority"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// checkServer is the far end of the fence check, and tells guests and others what they need to know of egress.
func checkServer(directory *callers.Directory, current func() *authority.Authority) *http.Server {
	process := rand.Text()
	mux := http.NewServeMux()
	publish(mux, directory, current)
	mux.HandleFunc("GET "+egresswire.CheckPath, func(w http.ResponseWriter, r *http.Request) {
		source, _ := netip.ParseAddrPort(r.RemoteAddr)
		pod, denial := directory.PodAt(r.Context(), source.Addr().Unmap())
		switch {
		case denial != nil:
			http.Error(w, denial.Text, http.StatusForbidden)
		case string(pod) != r.URL.Query().Get(egresswire.CheckPodParam):
			http.Error(w, fmt.Sprintf("The address %s is on record as another pod's. Delete the pod that no longer has it.", source.Addr()), http.StatusForbidden)
		default:
			w.Header().Set(egresswire.HeaderReplica, callers.AddressOf(r.Context().Value(http.LocalAddrContextKey).(net.Addr)).String())
			w.Header().Set(egresswire.HeaderProcess, process)
			w.WriteHeader(http.StatusNoContent)
		}
	})
	server := connlimit.Guard(&http.Server{Handler: mux, ReadTimeout: 2 * time.Second, WriteTimeout: 10 * time.Second, MaxHeaderBytes: 4 << 10})
	server.SetKeepAlivesEnabled(false)
	return server
}

// serveCanary accepts anyone. It outlives a passing error, because a full backlog would look like a fence.
func serveCanary(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			_ = conn.Close()
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			time.Sleep(10 * time.Millisecond)
		}
	}
}
