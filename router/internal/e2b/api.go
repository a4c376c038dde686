// Package e2b serves E2B's sandbox API, which openapi.yaml describes.
//
// It keeps no state of its own. Each sandbox is a SandboxClaim, and each call becomes the write that the Go SDK would
// make, so any replica can take any call and kubectl sees everything.
package e2b

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
	"github.com/paddock-sandbox/paddock/internal/kube/volumestore"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/buildfiles"
	"github.com/paddock-sandbox/paddock/router/internal/informer"
	"github.com/paddock-sandbox/paddock/router/internal/keys"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
	"github.com/paddock-sandbox/paddock/router/internal/preview"
	"github.com/paddock-sandbox/paddock/router/internal/scoped"
)

const (
	headerAPIKey = "X-API-Key"
	// Via marks a caller who used an API key, in the audit log and in the header that the sandbox gets.
	Via = "api-key"
	// patience is the longest that a call waits for a sandbox to start, stop or be saved.
	patience = 3 * time.Minute
	// transferTime is the longest that a call with a token, which moves a file, may take.
	transferTime = time.Hour
)

// Settings are the Helm release's settings for builds and volumes.
type Settings struct {
	Builder buildfiles.Builder
	Volumes volumestore.Kind
}

// API serves the calls, and decides on the traffic to the sandboxes that they create.
type API struct {
	// Calls is a metric for the router to register.
	Calls *prometheus.HistogramVec

	settings  Settings
	keys      *keys.Ring
	issuer    *scoped.Issuer
	claims    *claimWatch
	templates *informer.Informer[*extensions.SandboxTemplate]
	kube      kubeclient.Client
	// paddock and guests reach sandboxes through this replica's own port, so that they are found and woken as for any caller.
	paddock *client.Client
	guests  *http.Client
	ownURL  string
	// links limits, by source address, the search for the sandbox that a signed link belongs to.
	links *memo.Limiter
	// lookups limits, by sandbox, the reads for traffic to one that is not running.
	lookups *memo.Limiter
	calls   *http.ServeMux
	// previewDomain is empty if the cluster serves no previews.
	previewDomain preview.Domain
}

// New returns an API that watches nothing until Start. ownURL is this replica's plain port, on loopback.
func New(config *rest.Config, issuer *scoped.Issuer, ownURL string, previewDomain preview.Domain, settings Settings) (*API, error) {
	a := &API{
		Calls: newCallHistogram(), issuer: issuer, ownURL: ownURL, previewDomain: previewDomain, settings: settings,
		links: memo.NewLimiter(20, 100), lookups: memo.NewLimiter(20, 100), calls: http.NewServeMux(),
	}
	watched, err := informer.Client(config, extensions.GroupVersion)
	if err != nil {
		return nil, err
	}
	type template = extensions.SandboxTemplate
	a.templates = informer.New(watched, "sandboxtemplates", &template{}, informer.Options[*template]{
		Indexers: cache.TypedIndexers[*template]{cache.NamespaceIndex: informer.ByNamespace[*template]},
	})
	var keysErr, claimsErr, kubeErr, paddockErr error
	a.keys, keysErr = keys.New(config)
	a.claims, claimsErr = newClaimWatch(watched)
	a.kube, kubeErr = kubeclient.New(config, kubeclient.Options{Scheme: scheme.New()})
	a.paddock, paddockErr = client.New(client.Options{Config: config, RouterURL: ownURL})
	identified, identityErr := routerconn.WithIdentity(config, &http.Transport{
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
	})
	a.guests = &http.Client{
		Transport: identified, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for pattern, serve := range a.routes() {
		a.calls.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
			c := r.Context().Value(callKey{}).(*call)
			c.Request, c.serve = r, serve
		})
	}
	return a, errors.Join(keysErr, claimsErr, kubeErr, paddockErr, identityErr)
}

func (a *API) routes() map[string]func(*call) error {
	return map[string]func(*call) error{
		"POST /sandboxes":                      a.create,
		"POST /v2/sandboxes":                   a.create,
		"GET /v2/sandboxes":                    a.list,
		"GET /sandboxes/{id}":                  a.get,
		"DELETE /sandboxes/{id}":               a.kill,
		"POST /sandboxes/{id}/connect":         a.connect,
		"POST /v2/sandboxes/{id}/connect":      a.connect,
		"POST /sandboxes/{id}/timeout":         a.setTimeout,
		"POST /sandboxes/{id}/pause":           a.pause,
		"PUT /sandboxes/{id}/paused-retention": a.setRetention,
		"PUT /sandboxes/{id}/network":          a.updateNetwork,
		"GET /sandboxes/{id}/metrics":          a.metrics,
		"POST /sandboxes/{id}/preview-links":   a.createPreviewLink,
		"POST /sandboxes/{id}/fork":            a.fork,
		"POST /sandboxes/{id}/snapshots":       a.createSnapshot,
		"GET /snapshots":                       a.listSnapshots,

		"GET /v2/templates":                         a.listTemplates,
		"DELETE /templates/{id}":                    a.deleteTemplate,
		"GET /templates/{id}/{part}":                a.describeTemplate,
		"POST /v3/templates":                        a.requestBuild,
		"GET /templates/{id}/files/{hash}":          a.linkForUpload,
		"PUT /template-files/{id}":                  a.upload,
		"POST /v2/templates/{id}/builds/{build}":    a.startBuild,
		"GET /templates/{id}/builds/{build}/status": a.buildStatus,

		"POST /volumes":                   a.createVolume,
		"GET /volumes":                    a.listVolumes,
		"GET /volumes/{id}":               a.getVolume,
		"DELETE /volumes/{id}":            a.destroyVolume,
		"GET /volumecontent/{id}/path":    a.volumeFiles(guestwire.VolumeStat, http.StatusOK),
		"PATCH /volumecontent/{id}/path":  a.volumeFiles(guestwire.VolumeChange, http.StatusOK),
		"DELETE /volumecontent/{id}/path": a.volumeFiles(guestwire.VolumeRemove, http.StatusNoContent),
		"GET /volumecontent/{id}/dir":     a.volumeFiles(guestwire.VolumeList, http.StatusOK),
		"POST /volumecontent/{id}/dir":    a.volumeFiles(guestwire.VolumeMkdir, http.StatusCreated),
		"GET /volumecontent/{id}/file":    a.volumeFiles(guestwire.VolumeRead, http.StatusOK),
		"PUT /volumecontent/{id}/file":    a.volumeFiles(guestwire.VolumeChange, http.StatusCreated),
	}
}

// Start returns once the watches have caught up. They run until ctx ends.
func (a *API) Start(ctx context.Context) error {
	return informer.Start(ctx, a.keys.Informer, a.claims.informer, a.templates)
}

// IsCall reports whether a request is for this API. pathPrefix is the router's, under which a request may be for a
// user's own server, with a key of that server's in the same header.
func IsCall(r *http.Request, pathPrefix string) bool {
	under := func(prefix string) bool { return strings.HasPrefix(r.URL.Path+"/", prefix+"/") }
	key := r.Header.Get(headerAPIKey)
	switch {
	case r.Header.Get(routerwire.HeaderID) != "" || IsTraffic(r):
		return false
	case pathPrefix != "" && under(pathPrefix):
		return strings.HasPrefix(key, apikey.Prefix)
	default:
		return key != "" || under("/sandboxes") || under("/v2/sandboxes") || under(uploadsPath) || under(volumeFilesPath)
	}
}

// Serve answers a call, unless it returns an error.
func (a *API) Serve(w http.ResponseWriter, r *http.Request, entry *audit.Entry) error {
	c := &call{Request: r, w: w, key: a.keys.Find(strings.TrimSpace(r.Header.Get(headerAPIKey))), entry: entry}
	// Use the mux only to choose the handler, because its own errors and redirects are not in E2B's format.
	a.calls.ServeHTTP(discard{}, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
	return a.observed(c, a.serve)
}

func (a *API) serve(c *call) error {
	limit := patience
	if kind, token := tokenIn(c); kind != "" {
		secret, err := a.issuer.LastingSecret(c.Context())
		if err == nil {
			c.key, err = a.byToken(secret, kind, token, c.PathValue("id"))
		}
		if limit = transferTime; err != nil {
			return err
		}
	}
	key := c.key
	if key == nil {
		return refusal(http.StatusUnauthorized,
			"the API key is missing, wrong or revoked; set E2B_API_KEY to one from `paddock key create`")
	}
	note(c.entry, key)
	if key.Expired() {
		return refusal(http.StatusUnauthorized,
			"the API key %s expired at %s; ask for a new one", key.Name, key.Spec.Expires.UTC().Format(time.RFC3339))
	}
	if !a.keys.Allow(key) {
		return refusal(http.StatusTooManyRequests,
			"the API key %s may make %d calls a second; slow down, or raise its requestsPerSecond",
			key.Name, key.Spec.RequestsPerSecond)
	}
	if c.serve == nil {
		return notServed("%.20s %.200s", c.Method, c.URL.Path)
	}
	ctx, cancel := context.WithTimeout(c.Context(), limit)
	defer cancel()
	c.Request = c.WithContext(ctx)
	return c.serve(c)
}

func note(entry *audit.Entry, key *v1alpha1.SandboxKey) {
	entry.Namespace, entry.Caller, entry.Via = key.Namespace, api.KeyUserPrefix+key.Name, Via
}

// discard is a response that goes nowhere.
type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
