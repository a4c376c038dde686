package bucket

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	oldKey  = "an-old-key-that-is-only-for-tests"
	newKey  = "a-newer-key-that-is-only-for-tests"
	noLimit = 1 << 30
)

var owner = snapshotdir.Identity{Namespace: "team", Name: "nap", UID: "uid-1"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watch puts a proxy before the store, which calls before with each request.
func watch(t *testing.T, endpoint string, before func(*http.Request)) string {
	target, err := url.Parse(endpoint)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		before(r)
		proxy.ServeHTTP(w, r)
	})
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

type fixture struct {
	*Bucket
	t *testing.T
}

// newFixture is a Bucket with a prefix and a Secret of its own.
func newFixture(t *testing.T, endpoint string) fixture {
	config := Config{Endpoint: endpoint, Bucket: seaweed.Bucket, Prefix: "test/" + rand.Text(), Region: "us-east-1", SecretDir: t.TempDir()}
	for name, value := range map[string]string{"accessKey": seaweed.AccessKey, "secretKey": seaweed.SecretKey, "encryptionKeys": oldKey} {
		must(t, os.WriteFile(filepath.Join(config.SecretDir, name), []byte(value+"\n"), 0o600))
	}
	b, err := New(config)
	must(t, err)
	return fixture{b, t}
}

func (f fixture) setSecret(name, value string) {
	must(f.t, os.WriteFile(filepath.Join(f.config.SecretDir, name), []byte(value), 0o600))
}

// fetch gets a snapshot and verifies it, and checks that a failure leaves no folder.
func (f fixture) fetch(id snapshotdir.Identity, digest string) error {
	dir := filepath.Join(f.t.TempDir(), "copy")
	if err := f.Get(f.t.Context(), id, dir, noLimit); err != nil {
		if _, statErr := os.Stat(dir); statErr == nil {
			f.t.Errorf("a folder is left after: %v", err)
		}
		return err
	}
	_, err := snapshotdir.Verify(f.t.Context(), dir, id, digest, snapshotdir.Whole)
	must(f.t, err)
	return nil
}

func (f fixture) client() *minio.Core {
	client, _, err := f.connect()
	must(f.t, err)
	return client
}

const ownersKey = "team/uid-1.v1.tar.zst.age"

func (f fixture) stored() []byte {
	body, _, _, err := f.client().GetObject(f.t.Context(), seaweed.Bucket, f.prefix+ownersKey, minio.GetObjectOptions{})
	must(f.t, err)
	defer body.Close()
	data, err := io.ReadAll(body)
	must(f.t, err)
	return data
}

func (f fixture) overwrite(key string, data []byte) {
	_, err := f.client().Client.PutObject(f.t.Context(), seaweed.Bucket, f.prefix+key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
	must(f.t, err)
}

func (f fixture) unfinishedUploads() int {
	result, err := f.client().ListMultipartUploads(f.t.Context(), seaweed.Bucket, f.prefix, "", "", "", 100)
	must(f.t, err)
	return len(result.Uploads)
}

func sealed(t *testing.T, pages []byte) (dir, digest string) {
	dir = t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "checkpoint.img"), []byte("state"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "pages.img"), pages, 0o600))
	_, digest, err := snapshotdir.Seal(dir, snapshotdir.Manifest{Identity: owner, Runsc: "sha256:aa", ImageID: "sha256:bb"})
	must(t, err)
	return dir, digest
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}
