package saveport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
)

// CheckEnvironment fails unless the environment has the pod's UID, its node's name and the CA certificate for the save
// port.
func CheckEnvironment() error {
	_, err := tlsConfig(nil)
	return err
}

// tlsConfig reads the environment at each handshake, since a restore puts the guest in another pod, on any node.
func tlsConfig(*tls.ClientHelloInfo) (*tls.Config, error) {
	authority := x509.NewCertPool()
	if podUID() == "" || os.Getenv(guestwire.EnvNode) == "" ||
		!authority.AppendCertsFromPEM([]byte(os.Getenv(guestwire.EnvAuthority))) {
		return nil, fmt.Errorf("--keep needs the pod's UID in %s, its node's name in %s and a certificate in %s",
			egresswire.EnvPodUID, guestwire.EnvNode, guestwire.EnvAuthority)
	}
	own, err := nodecert.SelfSigned(podUID())
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{own}, SessionTicketsDisabled: true,
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: authority,
	}, err
}

// acceptedInKey is the context key for the UID of the pod in which a connection was accepted.
type acceptedInKey struct{}

// Server returns the server of the save port, for ServeTLS.
func (k *Keeper) Server() *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler: http.HandlerFunc(k.route), TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: tlsConfig},
		Protocols: &protocols, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute,
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			return context.WithValue(ctx, acceptedInKey{}, podUID())
		},
		// Discard the server's log. Otherwise a port scan in the sandbox would fill the container's log with failed
		// handshakes.
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

func (k *Keeper) route(w http.ResponseWriter, r *http.Request) {
	call, caller := r.Method+" "+r.URL.Path, nodecert.NameOf(r.TLS)
	asksActivity := call == "GET "+guestwire.ActivityPath
	if caller != os.Getenv(guestwire.EnvNode) && (caller != guestwire.ControllerName || !asksActivity) {
		reply(w, http.StatusForbidden, guestwire.Error{Message: "only the pod's own node may make this call"})
		return
	}
	posts := map[string]func(context.Context) error{
		guestwire.FreezePath: func(ctx context.Context) error {
			return k.freeze(ctx, ctx.Value(acceptedInKey{}).(string), isLastChance(r))
		},
		guestwire.ThawPath: k.thaw, guestwire.StartPath: k.start, guestwire.StopPath: k.stop,
	}
	switch post := posts[r.URL.Path]; {
	case asksActivity:
		if activity, err := k.options.Activity(r.URL.Query().Has(guestwire.ProcessesOnlyParam)); err != nil {
			answer(w, err)
		} else {
			reply(w, http.StatusOK, activity)
		}
	case call == "GET "+guestwire.KeptPath:
		k.sendKept(w, r)
	case call == "PUT "+guestwire.KeptPath:
		answer(w, k.takeKept(r))
	case r.Method == http.MethodPost && post != nil:
		answer(w, post(r.Context()))
	default:
		reply(w, http.StatusNotFound, guestwire.Error{Message: fmt.Sprintf("%s %.200q", guestwire.NoSuchCall, call)})
	}
}

func isLastChance(r *http.Request) bool {
	return r.URL.Query().Get(guestwire.LastChanceParam) == "true"
}

func answer(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch _, conflicts := errors.AsType[conflict](err); {
	case err == nil:
		reply(w, http.StatusOK, struct{}{})
		return
	case conflicts:
		status = http.StatusConflict
	case errors.Is(err, errNoSuchKey):
		status = http.StatusNotFound
	}
	reply(w, status, guestwire.Error{Message: err.Error()})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Fails only if the caller has left.
}
