package auth

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/paddock-sandbox/paddock/api"
)

func TestOnlyLoopbackCountsAsPortForward(t *testing.T) {
	authenticator := New(fake.NewSimpleClientset(), func(string) map[string]string {
		return map[string]string{api.LabelRouterPortForward: "true"}
	}, nil, nil)
	for source, want := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "[::ffff:127.0.0.1]:1": true, "192.0.2.1:1": false, "[2001:db8::1]:1": false, "": false,
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = source
		r.Header.Set("X-Forwarded-For", "127.0.0.1")
		if _, err := authenticator.Authenticate(r, "n"); (err == nil) != want {
			t.Errorf("%q: got %v", source, err)
		}
	}
}
