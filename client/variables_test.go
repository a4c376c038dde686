package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func TestAClaimsVariablesReachItsCommands(t *testing.T) {
	stand, _ := start(t)
	c := must(client.New(client.Options{Config: stand.Config, RouterURL: guesttest.Start(t, "--state-dir", t.TempDir()).URL}))
	t.Cleanup(c.Close)
	sandbox := must(c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool", Env: map[string]string{"MODE": "a=b c"}}))
	var output strings.Builder
	must(sandbox.Exec(t.Context(), client.Command{Args: shell(`echo "$MODE"`), Stdout: &output}))
	if output.String() != "a=b c\n" || !sandbox.Warm() {
		t.Errorf("got %q, and warm is %v", &output, sandbox.Warm())
	}
}

func TestAClaimWhoseVariablesCannotBeSetIsReleased(t *testing.T) {
	stand, _ := start(t)
	oldGuest := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message": "`+guestwire.NoSuchCall+` PUT"}`, http.StatusNotFound)
	}))
	defer oldGuest.Close()
	for _, bad := range []struct{ routerURL, value, want string }{
		{stand.Router.URL, "1", "cannot keep variables"},
		{oldGuest.URL, "1", "too old"},
		{stand.Router.URL, "\xff", "must be UTF-8"},
	} {
		c := must(client.New(client.Options{Config: stand.Config, RouterURL: bad.routerURL}))
		t.Cleanup(c.Close)
		_, err := c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool", Env: map[string]string{"A": bad.value}})
		if err == nil || !strings.Contains(err.Error(), bad.want) || errors.Is(err, errors.ErrUnsupported) != (bad.want == "too old") {
			t.Errorf("got %v, want %q", err, bad.want)
		}
		if left := stand.Claims(t); len(left) > 0 {
			t.Fatalf("left behind: %v", left)
		}
	}
}
