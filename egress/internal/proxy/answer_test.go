package proxy

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

var stars = strings.Repeat("*", len(value))

// mirror repeats a request's credential in the way that its path names.
func mirror(w http.ResponseWriter, r *http.Request) {
	got := r.Header.Get("Authorization")
	switch r.URL.Path {
	case "/body":
		fmt.Fprint(w, got)
	case "/header":
		w.Header().Set("X-Got", got)
	case "/trailer":
		_ = http.NewResponseController(w).Flush()
		w.Header().Set(http.TrailerPrefix+"X-Got", got)
	case "/early":
		w.Header().Set("Link", got)
		w.WriteHeader(http.StatusEarlyHints)
	case "/drip":
		for _, b := range []byte(got) {
			_, _ = w.Write([]byte{b})
			_ = http.NewResponseController(w).Flush()
		}
	case "/gzip":
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		fmt.Fprint(zipped, got)
		zipped.Close()
	case "/brotli":
		w.Header().Set("Content-Encoding", "br")
		fmt.Fprint(w, got)
	case "/range":
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(got))
	case "/stored":
		fmt.Fprint(w, "Bearer "+value)
	}
}

func TestAHostThatRepeatsTheValueShowsOnlyStars(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, http2 bool) {
		r := startTLS(t, withSecret(), mirror)
		client := r.client(http2)
		for _, path := range []string{"body", "header", "trailer", "early", "drip", "gzip", "range"} {
			got := r.ask(client, "GET https://a.test/"+path, bearer, "Range: bytes=0-12", "Accept-Encoding: br")
			if expectIn(t, path, got, "200", "Bearer "+stars); strings.Contains(got, value[:6]) {
				t.Errorf("%s: %s", path, got)
			}
		}
		expectIn(t, "a request with no placeholder", r.ask(client, "GET https://a.test/stored"), "Bearer "+stars)
		expectIn(t, "the control, through a plain tunnel", r.ask(client, "GET https://b.test/stored"), value)
		expectIn(t, "Basic auth", r.ask(client, "GET https://a.test/body", "Authorization: "+basic("git:"+placeholder)), "Basic "+stars)
		expectIn(t, "an unknown encoding", r.ask(client, "GET https://a.test/brotli", bearer), "502 UnreadableAnswer")

		trace := &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error { return fmt.Errorf("an interim response: %v", header) }}
		request := must(http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodGet, "https://a.test/early", nil))
		request.Header.Set("Authorization", placeholder)
		must(client.Do(request)).Body.Close()
	})
}

func TestEachEventComesBeforeTheNextIsSent(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, http2 bool) {
		next := make(chan string)
		defer close(next)
		r := startTLS(t, withSecret(), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_ = http.NewResponseController(w).Flush()
			for event := range next {
				fmt.Fprintf(w, "data: %s\n", event)
				_ = http.NewResponseController(w).Flush()
			}
		})
		response := must(r.client(http2).Get("https://a.test/"))
		defer response.Body.Close()
		lines := bufio.NewReader(response.Body)
		for event, want := range map[string]string{"one": "one", value[:8]: value[:8], value: stars} {
			next <- event
			if got := must(lines.ReadString('\n')); got != "data: "+want+"\n" {
				t.Errorf("got %q", got)
			}
		}
	})
}

func TestAWebSocketGetsTheValueAndCannotShowIt(t *testing.T) {
	r := startTLS(t, withSecret(), func(w http.ResponseWriter, req *http.Request) {
		conn := must(websocket.Accept(w, req, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1}))
		defer func() { _ = conn.CloseNow() }()
		for {
			_, message, err := conn.Read(req.Context())
			if err != nil {
				return
			}
			// Each write is a frame of its own.
			reply, got := must(conn.Writer(req.Context(), websocket.MessageText)), req.Header.Get("Authorization")
			for _, piece := range []string{got[:5], got[5:], " " + string(message)} {
				fmt.Fprint(reply, piece)
			}
			reply.Close()
		}
	})
	client := r.client(false)
	client.Timeout = 0
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, "wss://a.test/", &websocket.DialOptions{ //nolint:bodyclose // The library owns it.
		HTTPClient: client, HTTPHeader: http.Header{"Authorization": {placeholder}}, CompressionMode: websocket.CompressionContextTakeover,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	for _, word := range []string{"one", value[:8]} {
		_ = conn.Write(ctx, websocket.MessageText, []byte(word))
		if _, got, err := conn.Read(ctx); string(got) != stars+" "+word || r.deliveries(value) != 1 {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestAGRPCStreamGoesBothWays(t *testing.T) {
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		got := metadata.ValueFromIncomingContext(stream.Context(), "authorization")[0]
		for message := new(wrapperspb.StringValue); stream.RecvMsg(message) == nil; {
			_ = stream.SendMsg(wrapperspb.String(got + " " + message.GetValue()))
		}
		return fmt.Errorf("goodbye, %s", got)
	}))
	r := startTLS(t, withSecret(), server.ServeHTTP)
	conn := must(grpc.NewClient("passthrough:///a.test:443", grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: r.roots})),
		grpc.WithContextDialer(func(_ context.Context, target string) (net.Conn, error) {
			tunnel := r.dial()
			tunnel.send("CONNECT " + target)
			return tunnel.TCPConn, nil
		})))
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", placeholder)
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test.Echo/Chat"))
	var reply wrapperspb.StringValue
	for _, word := range []string{"one", value[:8]} {
		_ = stream.SendMsg(wrapperspb.String(word))
		if err := stream.RecvMsg(&reply); err != nil || reply.GetValue() != stars+" "+word {
			t.Fatalf("got %q, %v", reply.GetValue(), err)
		}
	}
	_ = stream.CloseSend()
	if err := stream.RecvMsg(&reply); errors.Is(err, io.EOF) || !strings.Contains(fmt.Sprint(err), "goodbye, "+stars) || r.deliveries(value) != 1 {
		t.Errorf("the call ended with %v", err)
	}
}
