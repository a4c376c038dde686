package bucket

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
	"github.com/paddock-sandbox/paddock/node/internal/storetest"
)

func TestWithSeaweedFS(t *testing.T) {
	endpoint := storetest.Start(t)
	for name, test := range map[string]func(*testing.T, fixture){
		"round trip": roundTrip, "damage": damage, "keys": keyRotation, "other identity": otherIdentity,
		"list and delete": listAndDelete, "cancelled upload": cancelledUpload, "wrong settings": wrongSettings,
	} {
		t.Run(name, func(t *testing.T) { test(t, newFixture(t, endpoint)) })
	}
}

func wantRetry(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || errors.Is(err, snapshotdir.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want a plain error that says %q", err, says)
	}
}

func roundTrip(t *testing.T, f fixture) {
	f.config.Region = ""
	for _, size := range []int{1000, 2*partBytes + 1000} {
		// Compression alone would leave the noise as it is.
		pages := append(noise(size), make([]byte, 1<<20)...)
		dir, digest := sealed(t, pages)
		must(t, f.Put(t.Context(), owner, dir))
		must(t, f.fetch(owner, digest))
		stored := f.stored()
		if len(stored) > size+100_000 || bytes.Contains(stored, pages[500:532]) || bytes.Contains(stored, []byte("pages.img")) {
			t.Errorf("the %d bytes stored for %d are not compressed or not encrypted", len(stored), len(pages))
		}
	}
}

func damage(t *testing.T, f fixture) {
	dir, digest := sealed(t, noise(300_000))
	must(t, f.Put(t.Context(), owner, dir))
	good := f.stored()
	flipped := func(at int) []byte {
		data := slices.Clone(good)
		data[at] ^= 1
		return data
	}
	const ageChunk = 64<<10 + 16
	payload := bytes.Index(good, []byte("\n--- ")) + len("\n--- ") + 44 + 16
	for name, data := range map[string][]byte{
		"first byte": flipped(0), "middle byte": flipped(len(good) / 2), "last byte": flipped(len(good) - 1),
		"empty": nil, "cut in the header": good[:50], "cut after the header": good[:payload],
		"cut between chunks": good[:payload+2*ageChunk], "cut at the end": good[:len(good)-1], "longer": append(slices.Clone(good), 0),
	} {
		f.overwrite(ownersKey, data)
		if err := f.fetch(owner, digest); !errors.Is(err, snapshotdir.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func keyRotation(t *testing.T, f fixture) {
	dir, digest := sealed(t, nil)
	must(t, f.Put(t.Context(), owner, dir))
	f.setSecret("encryptionKeys", newKey)
	wantRetry(t, f.fetch(owner, digest), "none of the encryption keys")
	f.setSecret("encryptionKeys", newKey+"\r\n\n"+oldKey)
	must(t, f.fetch(owner, digest))
	must(t, f.Put(t.Context(), owner, dir))
	f.setSecret("encryptionKeys", newKey)
	must(t, f.fetch(owner, digest))
}

func otherIdentity(t *testing.T, f fixture) {
	dir, digest := sealed(t, nil)
	other := snapshotdir.Identity{Namespace: "other", Name: owner.Name, UID: owner.UID}
	if err := f.Put(t.Context(), other, dir); !errors.Is(err, snapshotdir.ErrCorrupt) {
		t.Errorf("storing another's folder gave %v", err)
	}
	must(t, f.Put(t.Context(), owner, dir))
	f.overwrite("other/uid-1.v1.tar.zst.age", f.stored())
	if err := f.fetch(other, digest); !errors.Is(err, snapshotdir.ErrCorrupt) {
		t.Errorf("fetching a copied object gave %v", err)
	}
}

func listAndDelete(t *testing.T, f fixture) {
	dir, digest := sealed(t, nil)
	must(t, f.Put(t.Context(), owner, dir))
	for _, key := range []string{"notes", "team/uid-2.v2.tar.zst.age", "deeper/" + ownersKey, "uid-3" + keySuffix} {
		f.overwrite(key, []byte("foreign"))
	}
	objects, err := f.List(t.Context())
	if err != nil || len(objects) != 1 || objects[0].Namespace != "team" || objects[0].UID != "uid-1" || time.Since(objects[0].Modified) > time.Hour {
		t.Errorf("listed %v, %v", objects, err)
	}
	_, err = f.client().NewMultipartUpload(t.Context(), seaweed.Bucket, f.prefix+ownersKey, minio.PutObjectOptions{})
	must(t, err)
	before := f.unfinishedUploads()
	must(t, f.Delete(t.Context(), owner))
	must(t, f.Delete(t.Context(), owner))
	if after := f.unfinishedUploads(); before != 1 || after != 0 {
		t.Errorf("unfinished uploads went from %d to %d", before, after)
	}
	if err := f.fetch(owner, digest); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("fetching a deleted object gave %v", err)
	}
}

func cancelledUpload(t *testing.T, direct fixture) {
	dir, digest := sealed(t, noise(partBytes+1000))
	for _, at := range []string{"uploads", "partNumber=2"} {
		ctx, cancel := context.WithCancel(t.Context())
		f := newFixture(t, watch(t, direct.config.Endpoint, func(r *http.Request) {
			if strings.Contains(r.URL.RawQuery, at) {
				cancel()
			}
		}))
		if err := f.Put(ctx, owner, dir); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled at %s: got %v", at, err)
		}
		cancel()
		if err, left := f.fetch(owner, digest), f.unfinishedUploads(); !errors.Is(err, fs.ErrNotExist) || left > 0 {
			t.Errorf("cancelled at %s: %d uploads are left, and a fetch gave %v", at, left, err)
		}
	}
}

func wrongSettings(t *testing.T, f fixture) {
	dir, _ := sealed(t, nil)
	f.config.Bucket = "mistyped"
	wantRetry(t, f.fetch(owner, ""), "create the bucket")
	wantRetry(t, f.Put(t.Context(), owner, dir), "mistyped")
	f.config.Bucket = seaweed.Bucket
	f.setSecret("secretKey", "wrong")
	wantRetry(t, f.fetch(owner, ""), "check accessKey and secretKey")
	must(t, os.Remove(filepath.Join(f.config.SecretDir, "secretKey")))
	wantRetry(t, f.fetch(owner, ""), "only one of accessKey and secretKey")
}

func TestNewNamesTheMistake(t *testing.T) {
	endpoint := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("New made a request") })
	for says, spoil := range map[string]func(fixture){
		"not an http":        func(f fixture) { f.config.Endpoint = strings.TrimPrefix(endpoint, "http://") },
		"more than a host":   func(f fixture) { f.config.Endpoint += "/bucket" },
		"existing bucket":    func(f fixture) { f.config.Bucket = "" },
		"plain folder names": func(f fixture) { f.config.Prefix = "a/../b" },
		"has no Secret":      func(f fixture) { f.config.SecretDir = "" },
		"accessKey in":       func(f fixture) { f.setSecret("accessKey", "\n") },
		"key 2 of":           func(f fixture) { f.setSecret("encryptionKeys", newKey+"\nshort") },
	} {
		f := newFixture(t, endpoint)
		spoil(f)
		_, err := New(f.config)
		wantRetry(t, err, says)
	}
}
