package bucket

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
	"github.com/paddock-sandbox/paddock/node/internal/storetest"
)

func TestAPrivateAuthorityAndABucketWithVersioning(t *testing.T) {
	plain, err := url.Parse(storetest.Start(t))
	must(t, err)
	admin, err := minio.New(plain.Host, &minio.Options{Creds: credentials.NewStaticV4(seaweed.AdminKey, seaweed.AdminSecretKey, ""), Region: "us-east-1"})
	must(t, err)
	must(t, admin.EnableVersioning(t.Context(), seaweed.Bucket))
	secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(plain))
	defer secure.Close()

	f := newFixture(t, secure.URL)
	dir, digest := sealed(t, noise(1000))
	if err := f.Put(t.Context(), owner, dir); err == nil || !strings.Contains(err.Error(), "as ca.crt") {
		t.Errorf("without the authority: %v", err)
	}
	f.setSecret("ca.crt", strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})), "\n", "\r\n"))
	must(t, f.Put(t.Context(), owner, dir))
	must(t, f.Put(t.Context(), owner, dir))
	must(t, f.fetch(owner, digest))

	versions := func() (count int) {
		for version := range admin.ListObjectsIter(t.Context(), seaweed.Bucket, minio.ListObjectsOptions{Prefix: f.prefix, Recursive: true, WithVersions: true}) {
			must(t, version.Err)
			if version.Key == f.prefix+ownersKey {
				count++
			}
		}
		return count
	}
	before := versions()
	must(t, f.Delete(t.Context(), owner))
	if after := versions(); before != 2 || after != 0 {
		t.Errorf("the bucket had %d versions and keeps %d", before, after)
	}
}

// The agent of EKS Pod Identity is played here. The lab has a real exchange of a token.
func TestTemporaryCredentialsAreSentAndRenewed(t *testing.T) {
	var issued atomic.Int32
	lifetime := []time.Duration{-time.Minute, time.Hour}
	agent := serve(t, func(w http.ResponseWriter, r *http.Request) {
		n := issued.Add(1)
		fmt.Fprintf(w, `{"AccessKeyId": "id", "SecretAccessKey": "key", "Token": "%s-%d", "Expiration": %q}`,
			r.Header.Get("Authorization"), n, time.Now().Add(lifetime[min(n-1, 1)]).Format(time.RFC3339))
	})
	var session atomic.Value
	f := newFixture(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		session.Store(r.Header.Get("X-Amz-Security-Token"))
		fmt.Fprint(w, "<ListBucketResult></ListBucketResult>")
	}))
	expect := func(b *Bucket, want string) {
		t.Helper()
		if _, err := b.List(t.Context()); err != nil || session.Load() != want {
			t.Errorf("the store got the session token %q (%v), want %q", session.Load(), err, want)
		}
	}
	f.setSecret("sessionToken", "from-the-secret\n")
	expect(f.Bucket, "from-the-secret")

	for _, name := range []string{"accessKey", "secretKey", "sessionToken"} {
		must(t, os.Remove(filepath.Join(f.config.SecretDir, name)))
	}
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "")
	if _, err := New(f.config); err == nil || !strings.Contains(err.Error(), "give the node agent a role") {
		t.Errorf("with no keys and no identity: %v", err)
	}
	f.setSecret("podToken", "pod")
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", filepath.Join(f.config.SecretDir, "podToken"))
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent)
	b, err := New(f.config)
	must(t, err)
	expect(b, "pod-1")
	expect(b, "pod-2")
	expect(b, "pod-2")
}
