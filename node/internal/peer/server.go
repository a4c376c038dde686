package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
	"github.com/paddock-sandbox/paddock/node/internal/advert"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// maxTransfers is how many copies a node sends at once. More requests wait.
const maxTransfers = 8

// Server sends this node's snapshots to the nodes that need them.
type Server struct {
	Credentials func() (*advert.Credentials, error)
	// Admit returns the folder and the digest of a snapshot, if that node may have it.
	Admit func(ctx context.Context, node string, wanted Request) (dir, digest string, err error)

	transfers chan struct{}
}

// Serve runs until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	s.transfers = make(chan struct{}, maxTransfers)
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+snapshotPath, s.send)
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 8 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: s.tlsConfig}))
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) tlsConfig(*tls.ClientHelloInfo) (*tls.Config, error) {
	credentials, err := s.Credentials()
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{credentials.Certificate},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: credentials.Authority,
	}, nil
}

func (s *Server) send(w http.ResponseWriter, r *http.Request) {
	ctx, wanted := r.Context(), requestIn(r.URL.Query())
	dir, digest, err := s.Admit(ctx, nodecert.NameOf(r.TLS), wanted)
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	select {
	case s.transfers <- struct{}{}:
		defer func() { <-s.transfers }()
	case <-ctx.Done():
		return
	}
	// Verify before sending. Once the transfer has begun, damage would look like a broken connection.
	switch _, err := snapshotdir.Verify(ctx, dir, wanted.Identity, digest, wanted.Part); {
	case errors.Is(err, fs.ErrNotExist):
		http.Error(w, "its files are gone from its node", http.StatusGone)
	case errors.Is(err, snapshotdir.ErrCorrupt):
		http.Error(w, err.Error(), http.StatusGone)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case snapshotdir.Pack(ctx, impatient{w, http.NewResponseController(w)}, dir, wanted.Part) != nil:
		// A clean end would tell the other node that the snapshot itself is cut short.
		panic(http.ErrAbortHandler)
	}
}

// impatient times out writes, so that a node that has stopped reading does not keep a transfer slot.
type impatient struct {
	w          io.Writer
	controller *http.ResponseController
}

func (i impatient) Write(p []byte) (int, error) {
	if err := i.controller.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return i.w.Write(p)
}
