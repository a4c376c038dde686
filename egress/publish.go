package egress

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/paddock-sandbox/paddock/egress/internal/authority"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// publish serves what a client needs to use secrets and to verify tokens. None of it is secret itself.
func publish(mux *http.ServeMux, directory *callers.Directory, current func() *authority.Authority) {
	mux.HandleFunc("GET "+egresswire.EnvironmentPath, func(w http.ResponseWriter, r *http.Request) {
		sandbox, denial := directory.Identify(r.Context(), connlimit.Of(r).Source)
		// Most policies have nothing to give, whatever a claim asks, and then its first command waits for no read.
		if denial == nil && sandbox.Policy().InspectsAny() {
			denial = directory.Confirm(r.Context(), sandbox)
		}
		if denial != nil {
			http.Error(w, denial.Text, http.StatusForbidden)
			return
		}
		var environment egresswire.Environment
		if policy := sandbox.Policy(); policy.InspectsAny() {
			environment = egresswire.Environment{Variables: policy.Placeholders(), Authority: current().PEM}
		}
		writeJSON(w, environment)
	})
	mux.HandleFunc("GET "+egresswire.KeysPath, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, current().Keys) })
	mux.HandleFunc("GET "+egresswire.AuthorityPath, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, current().PEM) })
	mux.HandleFunc("GET "+egresswire.RootsPath, func(w http.ResponseWriter, _ *http.Request) {
		for root := range bundle.Roots() {
			// A file cannot say that a root is trusted only in part.
			if root.Constraint == nil && pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}) != nil {
				return
			}
		}
	})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only if the caller has left.
}
