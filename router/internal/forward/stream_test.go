package forward

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func echo(w http.ResponseWriter, req *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	say(w, "")
	for buffer := make([]byte, 32<<10); ; {
		n, err := req.Body.Read(buffer)
		_, _ = w.Write(buffer[:n])
		w.(http.Flusher).Flush()
		if err != nil {
			return
		}
	}
}

func TestBothDirectionsStreamAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, echo)
		body, upload := io.Pipe()
		defer upload.Close()
		replies := bufio.NewReader(r.send(http.MethodPost, body).Body)
		for _, line := range []string{"one\n", "two\n"} {
			_, _ = io.WriteString(upload, line)
			if got, err := replies.ReadString('\n'); got != line {
				t.Fatalf("got %q, %v", got, err)
			}
		}
	})
}

func TestAResponseCanEndBeforeItsRequest(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Connection", "close")
		say(w, "exit 0")
	})
	body, upload := io.Pipe()
	defer upload.Close()
	r.expect(r.send(http.MethodPost, body), "exit 0")
	r.expect(r.send(http.MethodPost, strings.NewReader("next")), "exit 0")
}

func TestAHugeBodyPassesBothWaysInFlatMemory(t *testing.T) {
	size := int64(2 << 30)
	if testing.Short() {
		size = 256 << 20
	}
	r := newRig(t, echo)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	sent, received := crc32.NewIEEE(), crc32.NewIEEE()
	resp := r.send(http.MethodPost, io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent))
	if n, err := io.Copy(received, resp.Body); n != size || err != nil || sent.Sum32() != received.Sum32() {
		t.Errorf("%d of %d bytes came back, checksums %x and %x: %v", n, size, sent.Sum32(), received.Sum32(), err)
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 64<<20 {
		t.Errorf("allocated %d MiB", allocated>>20)
	}
}

func TestGRPC(t *testing.T) {
	service := health.NewServer()
	r := newRigServing(t, func(l net.Listener) func() {
		server := grpc.NewServer()
		grpc_health_v1.RegisterHealthServer(server, service)
		go func() { _ = server.Serve(l) }()
		return server.Stop
	})
	conn, err := grpc.NewClient("passthrough:///router", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return r.router.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	client := grpc_health_v1.NewHealthClient(conn)
	ctx := metadata.AppendToOutgoingContext(t.Context(), routerwire.HeaderID, "box")

	// Success comes in trailers, and an early error in a lone frame of headers.
	for range 200 {
		for name, want := range map[string]codes.Code{"": codes.OK, "unknown": codes.NotFound} {
			if _, err := client.Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: name}); status.Code(err) != want {
				t.Fatalf("got %v, want %s", err, want)
			}
		}
	}
	stream, err := client.Watch(ctx, &grpc_health_v1.HealthCheckRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"SERVING", "NOT_SERVING"} {
		if got, err := stream.Recv(); got.GetStatus().String() != want {
			t.Fatalf("got %v, %v; want %s", got, err, want)
		}
		service.Shutdown()
	}
}

func TestGRPCWebGoesOnAsHTTP1(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Proto) })
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	r.client.Transport.(*http.Transport).Protocols = &h2c
	resp := r.send(http.MethodPost, strings.NewReader("x"), "Content-Type", "application/grpc-web+proto")
	r.expect(resp, "HTTP/1.1")
	if resp.ProtoMajor != 2 {
		t.Errorf("the caller spoke %s", resp.Proto)
	}
}

func TestAFinishedUploadIsNotReadAgain(t *testing.T) {
	source, sender := io.Pipe()
	_ = sender.Close()
	body := upload{source, new(exchange)}
	body.x.uploading.Store(true)
	for range 2 {
		if _, err := body.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("got %v, want EOF", err)
		}
		_ = source.Close() // As the server does when the response begins.
	}
}
