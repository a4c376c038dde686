package bucket

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"testing"
)

const modified = "Mon, 02 Jan 2006 15:04:05 GMT"

// The file stands for objects that users have stored. Never regenerate it: a new format gets a new file.
func TestFormat1StaysReadable(t *testing.T) {
	object, err := os.ReadFile("testdata/format1.tar.zst.age")
	must(t, err)
	f := newFixture(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", modified)
		_, _ = w.Write(object)
	}))
	must(t, f.fetch(owner, "sha256:5c0473ff77ac3768d9b68411ce8d30cbd723911698cce4b23b21f88c31930265"))
}

func TestACutDownloadIsNotDamage(t *testing.T) {
	dir, digest := sealed(t, noise(300_000))
	var object bytes.Buffer
	must(t, encode(t.Context(), &object, dir, oldKey))
	for _, cut := range []int{0, 50, 200, 150_000, object.Len() - 1} {
		for _, tellsLength := range []bool{true, false} {
			f := newFixture(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Last-Modified", modified)
				if tellsLength || r.Method == http.MethodHead {
					w.Header().Set("Content-Length", fmt.Sprint(object.Len()))
				} else {
					// The body then ends where the connection closes.
					w.Header().Set("Transfer-Encoding", "identity")
				}
				_, _ = w.Write(object.Bytes()[:cut])
			}))
			wantRetry(t, f.fetch(owner, digest), "broke off")
		}
	}
}

func TestAFailingStoreIsNotALostSnapshot(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound, http.StatusServiceUnavailable} {
		f := newFixture(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		wantRetry(t, f.fetch(owner, ""), "fetch")
	}
}
