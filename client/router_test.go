package client_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func behind(t *testing.T, router http.HandlerFunc) *client.Sandbox {
	stand, _ := start(t)
	server := httptest.NewServer(router)
	t.Cleanup(server.Close)
	return claimedVia(t, stand, client.Options{RouterURL: server.URL})
}

func refuse(w http.ResponseWriter, code routerwire.Code) {
	w.Header().Set(routerwire.HeaderError, string(code))
	http.Error(w, `{"detail":"the router's reason"}`, code.Status())
}

func TestConnectingIsRetriedButACommandIsNot(t *testing.T) {
	var requests, commands atomic.Int32
	sandbox := behind(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			refuse(w, routerwire.CodeUnreachable)
			return
		}
		ws := must(websocket.Accept(w, r, nil))
		if _, _, err := ws.Read(t.Context()); err == nil {
			commands.Add(1)
		}
		_ = ws.CloseNow()
	})
	if _, err := sandbox.Exec(t.Context(), client.Command{Args: shell("true")}); !errors.Is(err, client.ErrConnectionLost) || commands.Load() != 1 {
		t.Errorf("got %v after %d commands", err, commands.Load())
	}
}

func TestRoutersRefusalIsTyped(t *testing.T) {
	sandbox := behind(t, func(w http.ResponseWriter, _ *http.Request) { refuse(w, routerwire.CodeForbidden) })
	_, err := sandbox.Exec(t.Context(), client.Command{Args: shell("true")})
	if got, ok := errors.AsType[*client.RequestError](err); !ok || got.Reason != "Forbidden" || got.Message != "the router's reason" {
		t.Errorf("got %v", err)
	}
}

func TestImageWithoutTheGuestIsNotAMissingFile(t *testing.T) {
	err := behind(t, http.NotFound).Download(t.Context(), "x", io.Discard)
	if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "paddock.dev/guest: inject") {
		t.Errorf("got %v", err)
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	var requests atomic.Int32
	sandbox := behind(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	})
	_, err := sandbox.Exec(t.Context(), client.Command{Args: shell("true")})
	if err == nil || sandbox.Download(t.Context(), "x", io.Discard) == nil || requests.Load() != 2 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestPortForwardIsMadeAgainAfterItBreaks(t *testing.T) {
	stand, sandbox := claimed(t)
	check(t, sandbox.Upload(t.Context(), "x", strings.NewReader("x")))
	stand.Router.CloseClientConnections()
	check(t, sandbox.Download(t.Context(), "x", io.Discard))

	stand.Router.Close()
	if err := sandbox.Download(t.Context(), "x", io.Discard); err == nil || !strings.Contains(err.Error(), "port-forward to the router") {
		t.Errorf("with the router gone: got %v", err)
	}
}

func TestMissingRouterIsNamed(t *testing.T) {
	stand, _ := start(t)
	err := claimedVia(t, stand, client.Options{RouterNamespace: "elsewhere"}).Upload(t.Context(), "x", strings.NewReader("x"))
	if err == nil || !strings.Contains(err.Error(), "elsewhere/sandbox-router-svc has no ready pod") {
		t.Errorf("got %v", err)
	}
}
