package serve

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"
)

const (
	delay   = 5 * time.Second
	timeout = time.Minute
)

// start serves paths that are durations: /3s sends its headers, then ends after
// three seconds. With ?hijack it holds the connection as a WebSocket would.
func start(t *testing.T) (server *Server, listener *bufconn.Listener, drain func(), stopped chan error) {
	server = &Server{DrainDelay: delay, DrainTimeout: timeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusOK)
		_ = http.NewResponseController(w).Flush()
		if r.URL.RawQuery == "hijack" {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
		}
		wait, _ := time.ParseDuration(r.URL.Path[1:])
		select {
		case <-time.After(wait):
		case <-r.Context().Done():
		}
	})}
	ctx, drain := context.WithCancel(t.Context())
	listener, stopped = bufconn.Listen(4096), make(chan error, 1)
	go func() { stopped <- server.Serve(ctx, listener) }()
	synctest.Wait()
	return server, listener, drain, stopped
}

func get(t *testing.T, conn net.Conn, target string) *http.Response {
	t.Helper()
	_, _ = io.WriteString(conn, "GET "+target+" HTTP/1.1\r\nHost: router\r\n\r\n")
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatalf("GET %s: %v", target, err)
	}
	return resp
}

func TestDrainFailsReadinessButGoesOnServing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, listener, drain, stopped := start(t)
		old, _ := listener.Dial()
		resp := get(t, old, "/0s")
		if _, err := io.ReadAll(resp.Body); err != nil || resp.Close || !server.Ready() {
			t.Fatalf("before the drain: %v, close %v, ready %v", err, resp.Close, server.Ready())
		}
		drain()
		time.Sleep(delay - time.Millisecond)
		fresh, err := listener.Dial()
		if err != nil || server.Ready() {
			t.Fatalf("during the delay: %v, ready %v", err, server.Ready())
		}
		if !get(t, old, "/0s").Close || !get(t, fresh, "/0s").Close {
			t.Error("a caller was not told to drop its connection")
		}
		time.Sleep(time.Second)
		if _, err := listener.Dial(); err == nil {
			t.Error("still accepting after the delay")
		}
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
}

func TestAConnectionCanBeReusedAfterAStreamThatOutlastedTheDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, listener, drain, stopped := start(t)
		conn, _ := listener.Dial()
		stream := get(t, conn, "/30s")
		drain()
		if _, err := io.ReadAll(stream.Body); err != nil {
			t.Fatal(err)
		}
		time.Sleep(quietPeriod / 2)
		if !get(t, conn, "/0s").Close {
			t.Error("the caller was not told to drop its connection")
		}
		<-stopped
	})
}

func TestDrainWaitsForRequestsUpToItsTimeout(t *testing.T) {
	for target, want := range map[string]time.Duration{
		"/30s": 30 * time.Second, "/30s?hijack": 30 * time.Second, "/1h": delay + timeout, "/1h?hijack": delay + timeout,
	} {
		synctest.Test(t, func(t *testing.T) {
			server, listener, drain, stopped := start(t)
			conn, _ := listener.Dial()
			get(t, conn, target)
			began := time.Now()
			drain()
			<-stopped
			synctest.Wait()
			if took := time.Since(began); took < want || took > want+2*quietPeriod || server.Open() != 0 {
				t.Errorf("%s: stopped after %s with %d open, want %s", target, took, server.Open(), want)
			}
		})
	}
}

func TestHeaderFieldsAreLimitedFinishedOrNot(t *testing.T) {
	const head = "POST /0s HTTP/1.1\r\nHost: router\r\n"
	fields := func(n int) string { return strings.Repeat("a:\n", n) }
	for name, c := range map[string]struct {
		request string
		status  int
		closes  bool
	}{
		"at the limit":       {head + fields(200) + "\n", 200, false},
		"past it":            {head + fields(201) + "\n", 431, true},
		"unfinished":         {head + fields(300), 400, true},
		"lines in a body":    {head + "Content-Length: 900\n\n" + fields(300), 200, true},
		"behind another one": {head + "\n" + head + fields(300), 200, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, listener, drain, stopped := start(t)
			conn, _ := listener.Dial()
			_, _ = io.ReadAll(get(t, conn, "/0s").Body)
			_, _ = io.WriteString(conn, c.request)
			_ = conn.SetReadDeadline(time.Now().Add(time.Second))
			if resp, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || resp.StatusCode != c.status || resp.Close != c.closes {
				t.Errorf("%s: %v, %v", name, resp, err)
			}
			conn.Close()
			drain()
			<-stopped
		})
	}
}

func TestOneCallersConnectionsAndStreamsAreLimitedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, listener, drain, stopped := start(t)
		var h2c http.Protocols
		h2c.SetUnencryptedHTTP2(true)
		client := &http.Client{Transport: &http.Transport{
			Protocols:   &h2c,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return listener.DialContext(ctx) },
		}}
		for range 1400 {
			// HTTP/2 has no lines to count.
			if resp, err := client.Post("http://router/1h", "", strings.NewReader(strings.Repeat("\n", 300))); err == nil {
				defer resp.Body.Close()
			}
		}
		if open := server.Open(); open < minRequests || open > 1300 {
			t.Errorf("%d streams are open", open)
		}
		conn, _ := listener.Dial()
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		if _, err := conn.Read(make([]byte, 1)); err != io.EOF { //nolint:errorlint // Read returns it bare.
			t.Errorf("one more connection: %v", err)
		}
		drain()
		<-stopped
	})
}
