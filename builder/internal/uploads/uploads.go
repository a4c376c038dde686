// Package uploads receives the files that builds copy into images. Only the router may call it, and the router
// authorizes the user first.
package uploads

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/builder/internal/job"
	"github.com/paddock-sandbox/paddock/builder/internal/registry"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
)

// These limit concurrent uploads. The total bounds the memory that compression uses, and the limit for each namespace
// keeps one namespace's slow uploads from blocking all the others.
const maxAtOnce, maxPerNamespace = 128, 32

var errBusy = errors.New("the builder has too many uploads at once; try again in a moment")

// Handler serves buildwire.FilesPath. Its error responses are plain text.
type Handler struct {
	Kube     client.Client
	Registry *registry.Registry
	// Router is the user name of the router's service account.
	Router   string
	MaxBytes int64

	mu sync.Mutex
	// open counts the uploads in progress by namespace. The key "" holds the total.
	open map[string]int
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if status, err := h.serve(w, r); err != nil {
		http.Error(w, err.Error(), status)
	}
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) (status int, err error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{
		Token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), Audiences: []string{buildwire.Audience},
	}}
	if review.Spec.Token != "" {
		if err := h.Kube.Create(r.Context(), review); err != nil {
			return http.StatusServiceUnavailable, err
		}
	}
	if !review.Status.Authenticated || review.Status.User.Username != h.Router {
		return http.StatusUnauthorized, errors.New("only the router may call the builder")
	}
	query := r.URL.Query()
	hash := query.Get(buildwire.HashParam)
	if r.URL.Path != buildwire.FilesPath || !buildwire.IsHash(hash) {
		return http.StatusBadRequest, errors.New("the files' hash must be 64 hexadecimal digits in lower case")
	}
	namespace, err := job.GrantedNamespace(r.Context(), h.Kube, query.Get(buildwire.NamespaceParam))
	if err != nil {
		return http.StatusBadRequest, err
	}
	repository, answer := h.Registry.Of(namespace), buildwire.Presence{Present: true}
	if r.Method == http.MethodPut {
		err = h.store(r, namespace.Name, repository, hash)
	} else {
		answer.Present, err = repository.HasFiles(r.Context(), hash)
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return http.StatusBadRequest, fmt.Errorf("the files to copy are over %d MiB; leave some out with .dockerignore, or have an operator raise builder.limits.upload", h.MaxBytes>>20)
	} else if err != nil {
		return http.StatusServiceUnavailable, err
	}
	_ = json.NewEncoder(w).Encode(answer) // This fails only if the router has disconnected.
	return http.StatusOK, nil
}

func (h *Handler) store(r *http.Request, namespace string, repository registry.Repository, hash string) (err error) {
	if !h.enter(namespace) {
		return errBusy
	}
	defer h.leave(namespace)
	// E2B's SDKs may or may not gzip the archive, and the request does not say which. So look for gzip's magic number.
	body := bufio.NewReader(http.MaxBytesReader(nil, r.Body, h.MaxBytes))
	archive := io.NopCloser(body)
	if magic, _ := body.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if archive, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	return repository.PutFiles(r.Context(), hash, http.MaxBytesReader(nil, archive, h.MaxBytes))
}

func (h *Handler) enter(namespace string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open[""] >= maxAtOnce || h.open[namespace] >= maxPerNamespace {
		return false
	}
	if h.open == nil {
		h.open = map[string]int{}
	}
	h.open[""]++
	h.open[namespace]++
	return true
}

func (h *Handler) leave(namespace string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open[""]--
	if h.open[namespace]--; h.open[namespace] == 0 {
		delete(h.open, namespace)
	}
}
