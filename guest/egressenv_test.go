package guest_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

func TestEachCommandGetsWhatEgressSaysNow(t *testing.T) {
	var says atomic.Pointer[egresswire.Environment]
	egress := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(says.Load()) }))
	defer egress.Close()
	own := filepath.Join(t.TempDir(), "own.pem")
	check(t, os.WriteFile(own, []byte("the image's own"), 0o600))
	t.Setenv(egresswire.EnvEgress, egress.Listener.Addr().String())
	t.Setenv("NODE_EXTRA_CA_CERTS", own)
	t.Setenv("PIP_CERT", "")
	g := guesttest.Start(t, "--state-dir", t.TempDir())
	expect := func(when, script, want string) {
		t.Helper()
		if got := strings.TrimSpace(execute(t, g, "sh -c '"+script+"'", 0).Stdout); got != want {
			t.Errorf("%s: got %.200q, want %q", when, got, want)
		}
	}
	const show = `echo "$KEY"; test -z "$PIP_CERT" || tail -n 2 "$PIP_CERT"`
	expect("with no such host", show, "")
	for _, authority := range []string{"first", "rotated"} {
		says.Store(&egresswire.Environment{Variables: map[string]string{"KEY": "placeholder"}, Authority: authority})
		expect("with the authority "+authority, show, "placeholder\nthe image's own\n"+authority)
	}
	expect("removing the file", `rm "$SSL_CERT_FILE" && echo removed`, "removed")
	egress.Close()
	expect("after that, with egress down", show, "placeholder\nthe image's own\nrotated")
	putVariables(g, `{"KEY": "mine"}`)
	expect("with a variable of the sandbox's own", `echo "$KEY"`, "mine")
}

func TestEachCellGetsWhatEgressSaysNow(t *testing.T) {
	withJupyter(t)
	var says atomic.Pointer[egresswire.Environment]
	egress := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(says.Load()) }))
	defer egress.Close()
	t.Setenv(egresswire.EnvEgress, egress.Listener.Addr().String())
	n := notebook{guesttest.Start(t, "--state-dir", t.TempDir()), t}
	show := cell{Code: `import os; os.environ.get("KEY", "unset")`}
	for _, step := range []struct {
		variables map[string]string
		want      string
	}{{nil, "unset"}, {map[string]string{"KEY": "first"}, "first"}, {map[string]string{"KEY": "second"}, "second"}, {nil, "unset"}} {
		says.Store(&egresswire.Environment{Variables: step.variables})
		if got := n.run(show); strings.Trim(got.Text, "'") != step.want {
			t.Errorf("got %+v, want %s", got, step.want)
		}
	}
}
