package forward

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestALongCommandIsCutOnlyByTheCallersTimeout(t *testing.T) {
	for timeout, want := range map[string]string{"": "done", "601": "done", "599.5": "Timeout"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
				select {
				case <-time.After(10 * time.Minute):
					say(w, "done")
				case <-req.Context().Done():
				}
			})
			resp := r.send(http.MethodPost, nil, routerwire.HeaderTimeout, timeout)
			r.expect(resp, want)
			if want == "Timeout" && resp.StatusCode != http.StatusGatewayTimeout {
				t.Errorf("status %d", resp.StatusCode)
			}
		})
	}
}

func TestChunksArriveAtOnceAndSilenceIsSurvived(t *testing.T) {
	for _, length := range [][]string{nil, {"6"}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header()["Content-Length"] = length
				say(w, "one")
				time.Sleep(4 * time.Minute)
				say(w, "two")
			})
			start := time.Now()
			resp := r.send(http.MethodGet, nil, routerwire.HeaderTimeout, "60")
			if _, err := io.ReadFull(resp.Body, make([]byte, 3)); err != nil || time.Since(start) != 0 {
				t.Errorf("first chunk after %s: %v", time.Since(start), err)
			}
			r.expect(resp, "two")
		})
	}
}

func TestASlowUploadIsNotASlowSandbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			say(w, string(body))
		})
		body, upload := io.Pipe()
		go func() {
			defer upload.Close()
			for range 5 {
				time.Sleep(50 * time.Second)
				_, _ = io.WriteString(upload, "x")
			}
		}()
		r.expect(r.send(http.MethodPost, body, routerwire.HeaderTimeout, "60"), "xxxxx")
	})
}

func TestAWebSocketSurvivesASilentHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
			conn, err := websocket.Accept(w, req, nil) // It refuses a foreign Origin.
			if err != nil {
				return
			}
			defer func() { _ = conn.CloseNow() }()
			kind, message, _ := conn.Read(t.Context())
			_ = conn.Write(t.Context(), kind, message)
		})
		header := http.Header{routerwire.HeaderID: {"box"}, routerwire.HeaderTimeout: {"60"}, "Origin": {"http://router"}}
		conn, _, err := websocket.Dial(t.Context(), "ws://router/", &websocket.DialOptions{HTTPClient: r.client, HTTPHeader: header})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.CloseNow() }()
		time.Sleep(time.Hour)
		_ = conn.Write(t.Context(), websocket.MessageText, []byte("still here"))
		if _, message, err := conn.Read(t.Context()); string(message) != "still here" {
			t.Errorf("got %q, %v", message, err)
		}
	})
}

func TestABusyGuestHasTheCallersWholeTimeoutToReachLoopback(t *testing.T) {
	for timeout, want := range map[string]string{"": "ok", "60": "Timeout"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
				select {
				case <-time.After(2 * time.Minute):
				case <-req.Context().Done():
					return
				}
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				serveThroughTunnel(conn)
			})
			r.pod.Store(&Pod{UID: "first", IP: r.pod.Load().IP, GuestPort: 61997})
			r.failDials.Store(1) // Nothing listens on the pod's own address.
			r.expect(r.send(http.MethodGet, nil, routerwire.HeaderPort, "3000", routerwire.HeaderTimeout, timeout), want)
		})
	}
}

func serveThroughTunnel(conn net.Conn) {
	_, _ = io.WriteString(conn, guestwire.Connected)
	if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok")
	}
}
