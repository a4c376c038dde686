package outside

import (
	"compress/gzip"
	"encoding/hex"
	"net/http"
	"net/http/httputil"
)

// mirror echoes the request line and headers, in the form that the query parameter "as" selects. It also implements
// httpbin's /redirect-to. Write errors are ignored, because they only mean that the client has disconnected.
func mirror(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/redirect-to" {
		http.Redirect(w, r, r.URL.Query().Get("url"), http.StatusTemporaryRedirect)
		return
	}
	head, _ := httputil.DumpRequest(r, false) // Only reading a body can fail.
	w.Header().Set("Content-Type", "text/plain")
	w.Header()["Echo-Authorization"] = r.Header["Authorization"]
	switch r.URL.Query().Get("as") {
	case "gzip":
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		_, _ = zipped.Write(head)
		_ = zipped.Close()
	case "drip":
		for i := range head {
			_, _ = w.Write(head[i : i+1])
			_ = http.NewResponseController(w).Flush()
		}
	case "hex": // Egress does not mask secrets in hex, so a test can see what the host received.
		_, _ = hex.NewEncoder(w).Write(head)
	default:
		_, _ = w.Write(head)
	}
}
