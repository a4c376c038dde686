package node

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"k8s.io/client-go/util/cert"
)

func (n *node) issueCertificate() error {
	chain, key, err := cert.GenerateSelfSignedCertKey(RegistryHost, []net.IP{net.ParseIP(controlPlaneIP), net.IPv4(127, 0, 0, 1)}, nil)
	return errors.Join(err, writeFile(n.CertificateFile(), chain), os.WriteFile(n.KeyFile(), key, 0o600))
}

// serveTLS serves HTTPS in the background on the control plane's address. If the server fails, the control plane stops.
func (n *node) serveTLS(port string, handler http.Handler) {
	server := &http.Server{Addr: net.JoinHostPort(controlPlaneIP, port), Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() {
		n.stop(fmt.Errorf("port %s: %w", port, server.ListenAndServeTLS(n.CertificateFile(), n.KeyFile())))
	}()
}

func (n *node) startRegistry() error {
	blobs := n.shared("registry")
	listener, err := net.Listen("unix", RegistrySocket)
	if err = errors.Join(err, os.Mkdir(blobs, 0o700)); err != nil {
		return err
	}
	images := registry.New(registry.WithBlobHandler(registry.NewDiskBlobHandler(blobs)), registry.Logger(log.New(io.Discard, "", 0)))
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if reads := r.Method == http.MethodGet || r.Method == http.MethodHead; !reads && strings.HasPrefix(r.URL.Path, "/v2/"+BuildsPath+"/") &&
			(user != RegistryUser || password != RegistryPassword) {
			http.Error(w, "A push to this path needs the builder's password.", http.StatusUnauthorized)
			return
		}
		// containerd resumes a pull with an open-ended Range, which the registry library refuses. Drop the header,
		// since containerd also accepts the whole blob.
		r.Header.Del("Range")
		images.ServeHTTP(w, r)
	})
	n.serveTLS("443", handler)
	go func() { n.stop((&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(listener)) }()
	return nil
}

// showHosts mounts the lab's hosts file over /etc/hosts, so that the registry's name resolves.
func (c Config) showHosts() error {
	return mountAll(mount{source: c.config("hosts"), target: "/etc/hosts", flags: syscall.MS_BIND})
}
