package route

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func FuzzTokenRequest(f *testing.F) {
	for _, query := range []string{"sandbox=a", "sandbox=a&seconds=-1", "sandbox=a&seconds=9223372037", "sandbox=a&namespace=..%2F", "%zz"} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		got, err := ParseTokenRequest(&http.Request{Method: http.MethodPost, URL: &url.URL{RawQuery: query}})
		if err == nil && (!isDNSLabel(got.Name) || !isDNSLabel(got.Namespace) || got.Lifetime < time.Second || got.Lifetime > routerwire.MaxTokenLifetime) {
			t.Errorf("accepted %+v", got)
		}
	})
}
