package client_test

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestTokenTakesAClaimsNameOrASandboxs(t *testing.T) {
	stand, c := start(t)
	sandbox := must(c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool"}))
	for name, want := range map[string]string{sandbox.ClaimName(): sandbox.Name(), "bare": "bare"} {
		got := must(c.Token(t.Context(), client.TokenOptions{Namespace: stand.Namespace, Name: name}))
		if got.Sandbox != want || got.Value != fakerouter.Token(stand.Namespace, want, "900") || got.Expires.IsZero() {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestTokenSaysWhyNot(t *testing.T) {
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue(routerwire.TokenParamSandbox) == "theirs" {
			refuse(w, routerwire.CodeForbidden)
		}
	}))
	defer router.Close()
	c := must(client.New(client.Options{Config: cluster.Config, RouterURL: router.URL}))
	defer c.Close()
	if _, err := c.Token(t.Context(), client.TokenOptions{Name: "theirs"}); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	for opts, want := range map[client.TokenOptions]string{
		{}:                                 "needs the name",
		{Name: "box"}:                      "no token",
		{Name: "box", TTL: 13 * time.Hour}: "from 1s to 12h",
		{Name: "box", TTL: -time.Minute}:   "from 1s to 12h",
	} {
		if _, err := c.Token(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
}
