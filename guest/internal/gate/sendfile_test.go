package gate

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// serveFile serves a file that is far larger than a socket's buffers, and returns its URL, path and content.
func serveFile(t *testing.T, g *Gate) (url, path string, content []byte) {
	path, content = filepath.Join(t.TempDir(), "file"), make([]byte, 16*fileChunk+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.Admit(r)
		http.ServeFile(w, r, path)
	})}
	t.Cleanup(func() { _ = server.Close() })
	go func() { _ = g.Serve(server, listener) }()
	return "http://" + listener.Addr().String(), path, content
}

func beginDownload(t *testing.T, url, byteRange string) io.Reader {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	request.Header.Set("Range", "bytes="+byteRange)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func TestADownloadPausesWhileClosedAndArrivesWhole(t *testing.T) {
	var g Gate
	url, _, content := serveFile(t, &g)
	first, last := 7, len(content)-8
	body := beginDownload(t, url, fmt.Sprint(first, "-", last))
	if err := g.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	received := make(chan []byte, 1)
	go func() {
		all, _ := io.ReadAll(body)
		received <- all
	}()
	if time.Sleep(time.Second); len(received) > 0 {
		t.Fatal("the download ended while the gate was closed")
	}
	g.Open()
	if got, want := <-received, content[first:last+1]; !bytes.Equal(got, want) {
		t.Errorf("got %d bytes that differ from the %d that were asked for", len(got), len(want))
	}
}

func TestADownloadFailsIfItsFileShrinks(t *testing.T) {
	url, path, _ := serveFile(t, &Gate{})
	body := beginDownload(t, url, "0-")
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	if n, err := io.Copy(io.Discard, body); err == nil {
		t.Errorf("the download ended without an error after %d bytes", n)
	}
}
