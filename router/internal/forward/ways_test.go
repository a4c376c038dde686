package forward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/route"
)

func TestMain(m *testing.M) {
	guesttest.RunIfGuest()
	os.Exit(m.Run())
}

// routerTo forwards to a pod with the real guest. open maps ports of the pod's own address to listeners, and the rest refuse.
func routerTo(t *testing.T, guestPort uint16, open map[uint16]string) string {
	open[guestwire.Port] = strings.TrimPrefix(guesttest.Start(t).URL, "http://")
	forwarder := New(func(ctx context.Context, network, address string) (net.Conn, error) {
		if listener := open[netip.MustParseAddrPort(address).Port()]; listener != "" {
			return new(net.Dialer).DialContext(ctx, network, listener)
		}
		return nil, syscall.ECONNREFUSED
	})
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to, err := route.Parser{PathPrefix: "/s", MaxTimeout: time.Hour}.Parse(r)
		if err == nil {
			err = forwarder.Forward(w, r, Delivery{Route: to, Pod: Pod{"uid", netip.MustParseAddr("192.0.2.1"), guestPort}, Status: new(int)})
		}
		if refusal, ok := errors.AsType[*routerwire.Error](err); ok {
			http.Error(w, string(refusal.Code), refusal.Code.Status())
		}
	}))
	t.Cleanup(router.Close)
	return router.URL
}

// usersServer listens on loopback, describes each request, and echoes one message of a WebSocket.
func usersServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "user's server at %s got %d bytes", r.Host, len(body))
		} else if ws, err := websocket.Accept(w, r, nil); err == nil {
			kind, message, _ := ws.Read(r.Context())
			_ = ws.Write(r.Context(), kind, message)
			_ = ws.CloseNow()
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// ask takes a request as "PORT METHOD PATH", with " own" after it to ask for the user's own server.
func ask(t *testing.T, router, request, body, want string) {
	t.Helper()
	words := strings.Fields(request)
	req, _ := http.NewRequestWithContext(t.Context(), words[1], router+words[2], strings.NewReader(body))
	if !strings.HasPrefix(words[2], "/s/") {
		req.Header.Set(routerwire.HeaderID, "box")
		req.Header.Set(routerwire.HeaderPort, words[0])
	}
	req.Header.Set(routerwire.HeaderOwnServer, fmt.Sprint(len(words) > 3))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got, _ := io.ReadAll(resp.Body); !strings.Contains(string(got), want) {
		t.Errorf("%s: got %s %q, want %q", request, resp.Status, got, want)
	}
}

func TestTheGuestAndTheUsersServersShareTheKnownPorts(t *testing.T) {
	users := usersServer(t)
	router := routerTo(t, guestwire.Port, map[uint16]string{8888: users, 8080: users, 3000: users})
	for request, want := range map[string]string{
		"8888 POST /execute":               `"stdout":"hi\n"`,
		"8888 GET /exists/x?y":             `"exists":false`,
		"8888 GET /paddock/v1/processes":   "[]",
		"8080 GET /v1/health":              `"status":"ok"`,
		"8080 GET /v1/files/":              `"entries":[]`,
		"- GET /s/ns/box/8888/exists/x":    `"exists":false`,
		"8888 GET /":                       "user's server at 192.0.2.1:8888",
		"8888 GET /api/kernels":            "user's",
		"8888 GET /execute":                "user's",
		"8888 GET /listing":                "user's",
		"8888 POST /execute own":           "user's",
		"8888 GET /v1/health":              "user's",
		"8080 GET /v1/filesystems":         "user's",
		"8080 GET /v1/health own":          "user's",
		"3000 POST /execute":               "user's",
		"- GET /s/ns/box/8080/v1/metadata": "user's",
	} {
		ask(t, router, request, `{"command":"echo hi"}`, want)
	}
}

func TestAGuestOnTheKnownPortIsLeftThere(t *testing.T) {
	ask(t, routerTo(t, 0, map[uint16]string{8888: usersServer(t)}), "8888 POST /execute", "", "user's")
}

func TestAServerOnLoopbackIsReachedThroughTheGuest(t *testing.T) {
	router := routerTo(t, guestwire.Port, map[uint16]string{})
	_, port, _ := net.SplitHostPort(usersServer(t))
	for _, size := range []int{0, 5, 3 << 20} {
		ask(t, router, port+" POST /", strings.Repeat("x", size), fmt.Sprintf("at localhost:%s got %d bytes", port, size))
	}
	ws, _, err := websocket.Dial(t.Context(), router+"/s/ns/box/"+port+"/", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer ws.CloseNow() //nolint:errcheck // The test is over.
	_ = ws.Write(t.Context(), websocket.MessageText, []byte("ping"))
	if _, got, err := ws.Read(t.Context()); string(got) != "ping" {
		t.Errorf("got %q, %v", got, err)
	}

	closed := httptest.NewServer(nil)
	closed.Close()
	_, port, _ = net.SplitHostPort(closed.Listener.Addr().String())
	ask(t, router, port+" GET /", "", string(routerwire.CodeUnreachable))
}

func TestTheHealthCheckFallsToTheGuest(t *testing.T) {
	ways := waysTo(http.MethodGet, Delivery{Route: route.Route{Port: 8888, Target: "/"}, Pod: Pod{GuestPort: guestwire.Port}})
	if len(ways) != 3 || !ways[1].loopback || ways[2].port != guestwire.Port {
		t.Errorf("got %+v", ways)
	}
}

func TestNoWayLeadsToTheGuestForACallerWhoMayNotRunCommands(t *testing.T) {
	for port, path := range map[uint16]string{
		8888: "/paddock/v1/exec", 8080: "/v1/files", 9090: "/process.v1.ProcessService/Start", 49983: "/files", 49999: guestwire.InterpreterPrefix,
	} {
		for _, target := range []string{path, "/"} {
			d := Delivery{Route: route.Route{Port: port, Target: target, NeverGuest: true}, Pod: Pod{GuestPort: guestwire.Port}}
			for _, way := range waysTo(http.MethodGet, d) {
				if way.port != port {
					t.Errorf("%s on port %d leads to port %d", target, port, way.port)
				}
			}
		}
	}
}

func TestTheGuestsPortsAreClosedToSuchACaller(t *testing.T) {
	forwarder := New(func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed })
	// A pod that names no port for its guest has an older one, on 8888.
	for port, guestPort := range map[uint16]uint16{guestwire.Port: 0, guestwire.SavePort: guestwire.Port, 8888: 0, 7000: 7000} {
		err := forwarder.Forward(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/execute", nil), Delivery{
			Route: route.Route{Port: port, Target: "/execute", Timeout: time.Hour, NeverGuest: true}, Pod: Pod{GuestPort: guestPort}, Status: new(int),
		})
		if refused, ok := errors.AsType[*routerwire.Error](err); !ok || refused.Code != routerwire.CodeForbidden {
			t.Errorf("port %d: got %v", port, err)
		}
	}
}
