package router

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
)

// startWithBuilder also returns the last request that the builder got, as its method, token and query.
func startWithBuilder(t *testing.T) (*replica, *atomic.Value) {
	last, token := new(atomic.Value), filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(token, []byte("routers"), 0o600))
	port := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		last.Store(fmt.Sprint(r.Method, " ", r.Header.Get("Authorization"), " ", r.URL.RawQuery))
		fmt.Fprint(w, `{"present":false}`)
	})
	return startReplica(t, "--builder-url=http://127.0.0.1:"+port, "--builder-token-file="+token), last
}

func TestOnlyWhoeverMayBuildUploadsFiles(t *testing.T) {
	r, last := startWithBuilder(t)
	b := newBackend(t, r)
	buildRule := rbacv1.PolicyRule{APIGroups: []string{"paddock.dev"}, Resources: []string{"sandboxbuilds"}, Verbs: []string{"create"}}
	query := "hash=" + buildwire.NoHash + "&namespace=" + b.name
	upload := "PUT " + buildwire.FilesPath + "?" + query + " archive"
	b.expect(upload, "401 ")
	b.expect(upload, "403 sandboxbuilds", "Authorization", "Bearer "+b.account("claimer", claimRule).token)
	b.expect(upload, "403 sandboxbuilds", "Authorization", "Bearer "+newTenant(t).account("neighbour", buildRule).token)
	if got := last.Load(); got != nil {
		t.Errorf("the builder got %v", got)
	}
	b.expect(upload, "200 ", "Authorization", "Bearer "+b.account("builder", buildRule).token)
	if got := last.Load(); got != "PUT Bearer routers "+query {
		t.Errorf("the builder got %v", got)
	}
}

func TestAKeysLinkUploadsOneArchiveApartFromTheCLIs(t *testing.T) {
	r, last := startWithBuilder(t)
	b, hash := newBackend(t, r), strings.Repeat("a", 64)
	var answer struct{ URL string }
	check(t, json.Unmarshal([]byte(strings.TrimPrefix(b.send("GET /templates/app/files/"+hash), "201 ")), &answer))
	link, err := url.Parse(answer.URL)
	check(t, err)
	b.expect("PUT /template-files/"+hash+"?"+link.RawQuery, "401 upload token", "Accept", "*/*")
	b.expect("PUT "+link.RequestURI()+" archive", "200 ", "Accept", "*/*")
	if got := last.Load().(string); !strings.HasPrefix(got, "PUT ") || !strings.HasSuffix(got, "namespace="+b.name) || strings.Contains(got, hash) {
		t.Errorf("the builder got %s", got)
	}
}
