package falco

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/alert"
)

const maxPost, maxConnections = 1 << 20, 64

// ServeHTTPS takes Falco's http_output until ctx ends, from callers that hold credential too.
func (in *Intake) ServeHTTPS(ctx context.Context, listener net.Listener, credential tls.Certificate) error {
	trusted := x509.NewCertPool()
	trusted.AddCert(credential.Leaf)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /", in.post)
	server := &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: log.New(io.Discard, "", 0), // Strangers' handshakes would fill the log.
		TLSConfig: &tls.Config{
			MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{credential}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted,
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ServeTLS(netutil.LimitListener(listener, maxConnections), "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (in *Intake) post(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPost))
	var match alert.Match
	if err == nil {
		match = parsePost(body)
	}
	if in.take(r.Context(), match) == malformed {
		http.Error(w, "send one alert of at most 1 MiB, with json_output set to true", http.StatusBadRequest)
	}
}

// parsePost returns an empty Match for what is no alert.
func parsePost(body []byte) alert.Match {
	var post struct {
		Rule     string                     `json:"rule"`
		Priority v1alpha1.Priority          `json:"priority"`
		Tags     []string                   `json:"tags"`
		Fields   map[string]json.RawMessage `json:"output_fields"`
	}
	if json.Unmarshal(body, &post) != nil {
		return alert.Match{}
	}
	fields := map[string]string{}
	for name, raw := range post.Fields {
		var text string
		if json.Unmarshal(raw, &text) != nil { // A number, a truth value or a list.
			text = string(raw)
		}
		fields[name] = text
	}
	return alert.Match{Rule: post.Rule, Priority: post.Priority, Tags: post.Tags, Fields: fields}
}
