package forward

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/router/internal/route"
)

func (x *exchange) address(port uint16) string { return netip.AddrPortFrom(x.Pod.IP, port).String() }

func (x *exchange) rewrite(pr *httputil.ProxyRequest) {
	out := pr.Out
	out.URL = verbatimURL(x.Route.Target)
	// The transport pools by the URL's host. With the UID there, a pod that
	// inherits an address never inherits its connections.
	port := strconv.Itoa(int(x.way.port))
	out.URL.Host, out.Host = net.JoinHostPort(x.Pod.UID, port), x.address(x.way.port)
	if x.way.loopback {
		// Jupyter, among others, refuses any other name while it listens only on localhost.
		out.URL.Host, out.Host = "loopback."+out.URL.Host, "localhost:"+port
	}
	out.Host = cmp.Or(x.Route.Host, out.Host)

	route.StripHeaders(out.Header)
	out.Header.Del("Authorization")
	out.Trailer = nil
	keepOnlyWebSockets(out.Header)
	nameCaller(out.Header, x.Caller, x.Via)
	pr.SetXForwarded()
	if x.Preview != nil {
		x.Preview.EditRequest(pr)
	}
	if out.Body != nil {
		x.uploading.Store(true)
		out.Body = upload{out.Body, x}
		if x.actsOnlyOnBody {
			out.Header.Set("Expect", "100-continue")
		}
	}
}

// verbatimURL makes a URL that net/http writes as target, with no cleaning or re-encoding.
func verbatimURL(target string) *url.URL {
	path, query, hasQuery := strings.Cut(target, "?")
	u := &url.URL{Scheme: "http", RawQuery: query, ForceQuery: hasQuery}
	if !strings.HasPrefix(path, "//") {
		u.Opaque = path
		return u
	}
	// Opaque would be read as a host here. RawPath is obeyed only if validly encoded.
	u.RawPath = escapeIllegal(path)
	u.Path, _ = url.PathUnescape(path) // The server has refused bad escapes.
	return u
}

func escapeIllegal(path string) string {
	var b strings.Builder
	for _, c := range []byte(path) {
		if c >= 0x80 || strings.IndexByte("\"#<>\\^`{|}", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// upload is a request body whose progress restarts the wait for a response,
// so that a large file is not mistaken for a slow sandbox.
type upload struct {
	io.ReadCloser
	x *exchange
}

func (u upload) Read(p []byte) (int, error) {
	// The transport reads once more after the end. The server may have closed
	// the body by then, and that error would cut the response short.
	if !u.x.uploading.Load() {
		return 0, io.EOF
	}
	n, err := u.ReadCloser.Read(p)
	if n > 0 && !u.x.settled.Load() {
		u.x.timer.Reset(u.x.Route.Timeout)
	}
	if err == io.EOF {
		u.x.uploading.Store(false)
	}
	return n, err
}
