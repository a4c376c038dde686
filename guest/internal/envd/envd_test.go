package envd

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/diskguard"
	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
)

func TestAWatcherThatOverflowsSaysSo(t *testing.T) {
	var w watcher
	for i := 0; w.add([]*wire.FileEvent{{}}, nil); i++ {
		if i > maxUnreadEvents {
			t.Fatal("it has no limit")
		}
	}
	if len(w.unread) != maxUnreadEvents || connect.CodeOf(w.err) != connect.CodeDataLoss {
		t.Errorf("it stopped at %d events with %v", len(w.unread), w.err)
	}
}

// The path is always in the query, so that no input can name a file outside the test's folder.
func FuzzUpload(f *testing.F) {
	f.Add("application/octet-stream", "", []byte("text"))
	f.Add("application/octet-stream", "gzip", []byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Add("multipart/form-data; boundary=b", "", []byte("--b\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\ntext\r\n--b--\r\n"))
	f.Add("multipart/form-data; boundary=b", "", []byte("--b\r\nContent-Disposition: form-data; name=\"file\"\r\n"+
		"Content-Transfer-Encoding: quoted-printable\r\n\r\n\x01=\r\r\n--b--\r\n"))
	dir := f.TempDir()
	service, err := files.New(dir, &gate.Gate{}, diskguard.Start(diskguard.Options{}), 0)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, contentType, encoding string, body []byte) {
		_ = os.Remove(filepath.Join(dir, "file"))
		request, answer := httptest.NewRequest(http.MethodPost, "/files?path=file", bytes.NewReader(body)), httptest.NewRecorder()
		request.Header = http.Header{"Content-Type": {contentType}, "Content-Encoding": {encoding}}
		(&server{files: service}).upload(answer, request)
		left, _ := os.ReadDir(dir)
		saysWritten := answer.Code == http.StatusOK || strings.Contains(answer.Body.String(), "files written before that: 1")
		if answer.Code != http.StatusOK && answer.Code != http.StatusBadRequest || len(left) > 1 || saysWritten != (len(left) == 1) {
			t.Errorf("got %d %s, and the folder has %v", answer.Code, answer.Body, left)
		}
	})
}
