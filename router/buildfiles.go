package router

import (
	"encoding/json"
	"net/http"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/auth"
)

// serveBuildFiles takes the files for a build from a caller who has Kubernetes credentials.
func (h *handler) serveBuildFiles(w http.ResponseWriter, r *http.Request, entry *audit.Entry) error {
	namespace, hash := r.URL.Query().Get(buildwire.NamespaceParam), r.URL.Query().Get(buildwire.HashParam)
	if len(validation.IsDNS1123Label(namespace)) > 0 || !buildwire.IsHash(hash) || (r.Method != http.MethodGet && r.Method != http.MethodPut) {
		return routerwire.Errorf(routerwire.CodeBadRequest, "send GET or PUT, with a namespace and a hash of 64 hexadecimal digits in the query")
	}
	entry.Namespace = namespace
	caller, err := h.authenticate(r, entry)
	if err == nil {
		err = auth.MayBuild(r.Context(), caller, namespace)
	}
	if err != nil {
		return err
	}
	answer := buildwire.Presence{Present: true}
	if r.Method == http.MethodPut {
		err = h.builder.Put(r.Context(), namespace, hash, r.Body)
	} else {
		answer.Present, err = h.builder.Has(r.Context(), namespace, hash)
	}
	if err != nil {
		return err
	}
	entry.Status = http.StatusOK
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // It fails only if the caller has left.
	return nil
}
